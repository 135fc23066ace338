"""Training's options and defaults, shared by the command line and the Python API. No torch."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from asdcli.core.errors import UsageError
from asdcli.models.catalog import MODELS, own_weights

RecipeName = Literal["paper", "robust"]
Size = Literal["full", "compact"]
Embedding = Literal["coupled", "independent"]
FLOW_INPUTS = ("face", "flow", "audio")


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainOptions:
    model: str | None = None
    weights: Path | None = None  # to fine-tune
    gt: Path | None = None  # without labels, the teacher makes them
    body_boxes: Path | None = None
    teacher: str = "lr-asd"
    faces: str = "mtcnn"
    out: Path = Path("asd-train")
    cache: Path | None = None  # default: inside `out`
    hold_out: Path | None = None  # patterns of the videos to validate on; default: a seeded share
    recipe: RecipeName | None = None  # default: paper with labels, else robust
    size: Size | None = None  # of BIAS; default: full for the paper's recipe, else compact
    epochs: float | None = None
    learning_rate: float | None = None
    batch_frames: int | None = None
    inputs: tuple[str, ...] | str | None = None  # of the flow model; as text, joined by commas
    embedding: Embedding | None = None
    contrastive: bool = True
    seed: int = 0
    device: str = "auto"
    jobs: int = 1

    def __post_init__(self) -> None:
        if own := own_weights(self.weights, self.model):
            object.__setattr__(self, "model", own)
            object.__setattr__(self, "weights", MODELS[own].path())
        for name in ("epochs", "learning_rate", "batch_frames", "jobs"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"--{name.replace('_', '-')} must be a number above zero.")
        for name, choices in (("recipe", RecipeName), ("size", Size), ("embedding", Embedding)):
            if getattr(self, name) not in (None, *get_args(choices)):
                raise UsageError(f"--{name} must be one of: {', '.join(get_args(choices))}.")
        if isinstance(self.inputs, str):
            object.__setattr__(self, "inputs", tuple(self.inputs.split(",")))
        if self.seed < 0:
            raise UsageError("--seed must be zero or more.")
        if self.inputs is not None and not (self.inputs and set(self.inputs) <= set(FLOW_INPUTS)):
            raise UsageError(f"--inputs takes any of {','.join(FLOW_INPUTS)}, joined by commas.")
        if self.body_boxes and not self.gt:
            raise UsageError("--body-boxes needs --gt with the same times and entity ids.")
        if self.weights and (self.size or self.inputs or self.embedding):
            raise UsageError(
                "--weights fixes the network: leave out --size, --inputs, --embedding."
            )
