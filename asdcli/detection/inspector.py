"""Looking inside the model on a finished run: its boxes are scored again, never detected again."""

import logging
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from asdcli.core.errors import InputError
from asdcli.core.records import Track
from asdcli.detection.crops import regions
from asdcli.detection.scoring import score
from asdcli.detection.streaming import stream_tracks
from asdcli.detection.tracking.given import entity_of, unbroken
from asdcli.media.frame import Frame
from asdcli.media.source import WatchedSource
from asdcli.models.speaker import checkpoints
from asdcli.models.speaker.network import probability
from asdcli.runs.run import BODIES, Run
from asdcli.runtime import devices
from asdcli.runtime.batching import Tensors

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, eq=False)
class Explanation:
    """Consecutive model frames of one track."""

    track_id: str
    times: np.ndarray
    values: dict[str, np.ndarray]  # what the spec's `explains` names; with evidence, "score" too
    regions: dict[str, np.ndarray]  # the (T, 4) boxes that "face" and "body" heatmaps cover


class Inspector:
    """The model that made a run, loaded once."""

    def __init__(self, run: Run, device: str = "auto") -> None:
        made = run.manifest
        self._run, self._device = run, devices.find_device(device)
        with devices.shared_cores(self._device):
            model = checkpoints.load(made.model, Path(made.weights) if made.weights else None)
            self._network = model.network.for_inference(
                self._device, devices.precision(self._device)
            )
        self.offers = self._network.spec.explains
        self.caveat: str | None = None
        if self.offers and model.sha256 != made.weights_sha256:
            self.caveat = (
                f"The heatmaps and importance come from newer weights than the scores: the "
                f"{made.model} weights have changed since this run was made. "
                "Detect again to make them agree."
            )
            _log.warning(self.caveat)

    def explanations(
        self,
        ablations: bool = True,
        evidence: bool = False,
        around: float | None = None,
        watch: Callable[[Frame], None] | None = None,
    ) -> Generator[Explanation]:
        """Pieces of every track, each in order, a few seconds behind the picture being read.

        With `around`, only the few seconds on each side of that time are read. With `watch`, all of
        the run is read if it has any track, and each frame is shown to it on another thread.
        """
        run, spec, options = self._run, self._network.spec, self._run.manifest.options
        tracks, reach = run.tracks(), spec.window / spec.rate / 2
        if around is not None:
            tracks = [
                t.select(near) for t in tracks if (near := abs(t.times - around) < reach).any()
            ]
        parts = {part.id: part for part in unbroken(tracks)}
        if not parts:
            return
        if spec.body and (lacking := [p.id for p in parts.values() if np.isnan(p.bodies).any()]):
            raise InputError(
                f"{run.folder / BODIES} has no rows for {entity_of(lacking[0])}. Add them, or pass "
                "a copy of predictions.csv to asd detect --boxes."
            )
        sound = None if options["no_audio"] else run.sound()
        without, ignore_sync = () if sound else ("audio",), options["ignore_sync"]

        def explain(codes: Tensors) -> Tensors:
            values = self._network.explain(codes, without, ignore_sync, ablations)
            return values | self._network.with_evidence(codes, without) if evidence else values

        source = watch and WatchedSource(run.video(), sound, run.manifest.span, watch)
        with (
            devices.shared_cores(self._device),
            stream_tracks(run.video(), sound, spec, list(parts.values()), source) as inputs,
        ):
            for scores in score(self._network, inputs, explain):
                count = len(next(iter(scores.values.values())))
                times = (scores.first + np.arange(count)) / spec.rate
                values = {k: v for k, v in scores.values.items() if k in self.offers}
                if evidence:
                    logits = {k: torch.from_numpy(v) for k, v in scores.values.items()}
                    values["score"] = probability(logits, ignore_sync).numpy()
                    values["evidence_heatmap"] = scores.values["evidence"]
                boxes = self.regions(parts[scores.track_id], times)
                yield Explanation(entity_of(scores.track_id), times, values, boxes)

    def regions(self, track: Track, times: np.ndarray) -> dict[str, np.ndarray]:
        """The (T, 4) boxes that each kind of map covers."""
        boxes = regions(track, times, self._network.spec)
        return boxes | {"evidence": boxes["face"]}
