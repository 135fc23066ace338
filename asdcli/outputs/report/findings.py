"""What the report says about each track, gathered as the model's explanations stream past."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from asdcli.core import spans
from asdcli.core.records import ScoredTrack
from asdcli.outputs.overlay.heat import STREAMS, Sample, steady
from asdcli.people import Person

if TYPE_CHECKING:
    from asdcli.detection.inspector import Explanation

_STRIPS, _STRIP_LENGTH = 60, 8  # the tracks that get pictures, and the pictures in each strip
_SCORES = ("score", *(f"without_{stream}" for stream in STREAMS))


class Decisions(NamedTuple):
    """The model's decisions over one track, with one stream's gates zeroed or with none."""

    without: str | None
    speaking: np.ndarray  # (N, 2) spans
    share: float  # of frames, decided as speaking
    changed: float  # of frames, decided otherwise than with every stream


@dataclass(slots=True, eq=False)
class Findings:
    track: ScoredTrack
    wanted: list[float]  # the times that the strip still lacks
    strip: list[Sample] = field(default_factory=list)
    times: list[np.ndarray] = field(default_factory=list)
    scores: dict[str, list[np.ndarray]] = field(default_factory=dict)
    gates: np.ndarray | None = None  # summed over frames

    def add(self, piece: "Explanation") -> None:
        self.times.append(piece.times)
        for name in _SCORES:
            if name in piece.values:
                self.scores.setdefault(name, []).append(piece.values[name].copy())
        if "importance" in piece.values:
            past = 0 if self.gates is None else self.gates
            self.gates = past + piece.values["importance"].sum(0, dtype=float)

    def importance(self) -> dict[str, float]:
        if self.gates is None:
            return {}
        return dict(zip(STREAMS, (self.gates / sum(map(len, self.times))).tolist(), strict=True))

    def decisions(self, threshold: float) -> list[Decisions]:
        if len(self.scores) < 2:
            return []
        rows = spans.row_spans(np.concatenate(self.times))
        decided = {name: np.concatenate(parts) >= threshold for name, parts in self.scores.items()}
        return [
            Decisions(
                name.partition("_")[2] or None,
                spans.union(rows[speaking]),
                float(speaking.mean()),
                float((speaking != decided["score"]).mean()),
            )
            for name, speaking in decided.items()
        ]


def gather(people: Sequence[Person], pieces: Iterable["Explanation"]) -> dict[str, Findings]:
    """By track id. Of the heatmaps, only those that will be shown are kept."""
    found = {track.id: Findings(track, times) for track, times in strip_times(people)}

    def noted() -> Generator["Explanation"]:
        for piece in (piece for piece in pieces if piece.track_id in found):  # no photograph's
            found[piece.track_id].add(piece)
            yield piece

    for samples in steady(noted()):
        for sample in samples:
            findings = found[sample.track]
            if sample.maps and findings.wanted and sample.time >= findings.wanted[0]:
                findings.strip.append(sample)
                findings.wanted.pop(0)
    return found


def strip_times(people: Sequence[Person]) -> list[tuple[ScoredTrack, list[float]]]:
    """Every track, and the times at which its strip shows it."""
    tracks = [track for person in people for track in person.tracks]
    tracks.sort(key=lambda track: np.ptp(track.times), reverse=True)
    return [(track, _times(track) if rank < _STRIPS else []) for rank, track in enumerate(tracks)]


def _times(track: ScoredTrack) -> list[float]:
    count = int(np.clip(2 * (track.times[-1] - track.times[0]), 1, _STRIP_LENGTH))
    rows = ((np.arange(count) + 0.5) / count * len(track.times)).astype(int)
    return (track.times[rows] - 0.03).tolist()  # the model's frames lie a little off the video's
