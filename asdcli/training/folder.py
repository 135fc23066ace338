"""A training run's folder: the best checkpoint, the history, and the state to resume from."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import torch

from asdcli.core.errors import InputError, UsageError
from asdcli.core.files import sha256, whole_file
from asdcli.models.speaker import checkpoints
from asdcli.models.speaker.network import Network
from asdcli.models.speaker.specs import Spec
from asdcli.runs.publishing import check_writable
from asdcli.training.cache import Piece
from asdcli.training.learner import Learner
from asdcli.training.options import TrainOptions
from asdcli.training.recipes import Recipe

_SETTINGS = ("the network", "the recipe, epochs, rate or batch", "--seed", "--weights")


class Folder:
    """Refuses, before any video is prepared, a folder that holds anything but this same run."""

    def __init__(self, options: TrainOptions, spec: Spec, recipe: Recipe) -> None:
        self.path = options.out
        self.best = self.path / "best.safetensors"
        self.step = 0  # as last saved
        self._state, self._history_file = self.path / "state.pt", self.path / "history.json"
        self._history: list[dict[str, float]] = []
        weights = options.weights and sha256(options.weights)
        settings = [spec.to_json(), asdict(recipe), options.seed, weights]
        self._settings = json.loads(json.dumps(settings))  # as they read back, with no tuples
        self._data: list[list[str]] = []  # the cache files trained on, and those held out
        check_writable(self.path)
        self._read()

    @contextmanager
    def resumed(
        self, learner: Learner, pieces: list[Piece], held_out: list[Piece]
    ) -> Iterator[None]:
        """Put `learner` where this run stopped, or claim the folder for a new run."""
        self._data = [
            sorted({_data_name(p.file.name) for p in side}) for side in (pieces, held_out)
        ]
        if state := self._read():
            if not all(map(_same_files, state["identity"][-1], self._data)):
                raise self._other_run("the videos, their labels or those held out")
            learner.load_state_dict(state)
            self.step, self._history = state["step"], state["history"]
        else:
            self.save(learner, 0)
        try:
            yield
        finally:
            if not self.step and not self.best.exists():  # other settings may then be tried here
                self._state.unlink(missing_ok=True)

    def save(self, learner: Learner, step: int) -> None:
        identity = json.dumps([*self._settings, self._data])
        progress = {"step": step, "history": self._history, "identity": identity}
        with whole_file(self._state) as scratch:
            torch.save(learner.state_dict() | progress, scratch)
        self.step = step

    def record(self, network: Network, figures: dict[str, float]) -> None:
        """Add a validation to the history, and keep its network if none has done better."""
        # With no speech among the held-out frames AP is NaN, and the latest is kept.
        if not any(earlier["ap"] > figures["ap"] for earlier in self._history):
            checkpoints.save(network, self.best)
        self._history.append(figures)
        rows = [  # JSON has no NaN
            {name: value if math.isfinite(value) else None for name, value in row.items()}
            for row in self._history
        ]
        with whole_file(self._history_file) as scratch:
            scratch.write_text(json.dumps(rows, indent=2) + "\n")

    def _read(self) -> dict[str, Any] | None:
        """The saved state, if there is one, checked against this run's settings."""
        if not self._state.exists():
            for file in (self.best, self._history_file):
                if file.exists():
                    raise UsageError(f"{file} would be overwritten. Choose another --out.")
            return None
        try:
            state = torch.load(self._state, "cpu", weights_only=True)
            state["identity"] = json.loads(state["identity"])
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise InputError(
                f"{self._state} is damaged. Choose another --out to start again."
            ) from error
        for name, then, now in zip(_SETTINGS, state["identity"], self._settings, strict=False):
            if then != now:
                raise self._other_run(name)
        if state["history"] and not self.best.exists():
            raise InputError(
                f"{self.best} is gone, and cannot be remade from {self._state}. "
                "Put it back, or choose another --out to start again."
            )
        return state

    def _other_run(self, difference: str) -> UsageError:
        return UsageError(
            f"{self.path} holds a training run with other data or settings ({difference}). "
            "Repeat its command to resume it, or choose another --out."
        )


def _data_name(file: str) -> str:
    """A cache file's name, without the part that changes with each release."""
    return file.partition(".")[0]


def _same_files(then: list[str], now: list[str]) -> bool:
    """Earlier releases saved these names without the ending that stands for the labels."""
    pairs = zip(then, now, strict=False)
    return len(then) == len(now) and all(new.startswith(_data_name(old)) for old, new in pairs)
