"""The video's clock, on which the first frame is at 0, and how other clocks relate to it.

Readers and writers convert times here. Everything between them uses the video's clock alone.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import InputError

_NUDGE = 1e-3  # seconds; a span that ends where an offset changes still has the earlier offset


@dataclass(frozen=True, slots=True, eq=False)
class Offsets:
    """How late the sound is. Each table has rows of a time and the seconds of offset from then."""

    scene: np.ndarray  # of whoever is speaking
    tracks: Mapping[str, np.ndarray] = field(default_factory=dict)  # by entity id

    @classmethod
    def constant(cls, seconds: float) -> Self:
        return cls(np.array([[0.0, seconds]]))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            stored = json.loads(path.read_bytes())
            tracks = {name: _checked(rows) for name, rows in stored["tracks"].items()}
            return cls(_checked(stored["scene"]), tracks)
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(
                f"{path} cannot be read as sound offsets ({error}). Restore it, or detect again."
            ) from error

    def write(self, path: Path) -> None:
        tracks = {name: rows.round(6).tolist() for name, rows in self.tracks.items()}
        stored = {"scene": self.scene.round(6).tolist(), "tracks": tracks}
        path.write_text(json.dumps(stored) + "\n", encoding="utf-8")

    def extremes(self) -> tuple[float, float]:
        values = np.concatenate([rows[:, 1] for rows in (self.scene, *self.tracks.values())])
        return float(values.min()), float(values.max())

    def describe(self) -> str | None:
        """A sentence on how the sound is out of step, if it is."""
        low, high = (
            f"{abs(value):.2f} s {'late' if value > 0 else 'early'}" if value else "in step"
            for value in (self.scene[:, 1].min(), self.scene[:, 1].max())
        )
        if low != high:
            return f"The sound varies between {low} and {high}."
        return f"The sound is {low}." if self.scene[0, 1] else None

    def of(self, *entities: str) -> Self:
        """The offsets of one person's tracks, as if they were the whole scene."""
        if not (own := [self.tracks[name] for name in entities if name in self.tracks]):
            return type(self)(self.scene)
        rows = np.concatenate(own)
        return type(self)(rows[rows[:, 0].argsort(kind="stable")])

    def at(self, times: np.ndarray) -> np.ndarray:
        return self.scene[(np.searchsorted(self.scene[:, 0], times, "right") - 1).clip(0), 1]

    def heard(self, seen: np.ndarray) -> np.ndarray:
        """When the sound of these spans of picture plays."""
        moved = seen + self.at(seen + np.array([_NUDGE, -_NUDGE]))
        return spans.union(moved[spans.lengths(moved) > 0])

    def seen(self, heard: np.ndarray) -> np.ndarray:
        """The picture that belongs with these spans of sound."""
        times, values = self.scene.T
        edges = np.concatenate([[-np.inf], times[1:], [np.inf]])
        parts = []
        for start, end, offset in zip(edges, edges[1:], values, strict=False):
            first = np.searchsorted(heard[:, 1], start + offset, "right")
            stop = np.searchsorted(heard[:, 0], end + offset)
            parts.append((heard[first:stop] - offset).clip(start, end))
        return spans.union(*parts)


IN_STEP = Offsets.constant(0)
_AVA_FROM, _AVA_FOR = 900.0, 900.0  # seconds: the part of each film that AVA labels


@dataclass(frozen=True, slots=True)
class Clock:
    container: float = 0.0  # the time that a media file gives the first frame
    labels: float = 0.0  # the time that CSV rows give it
    sound: Offsets = IN_STEP

    @classmethod
    def of_labels(cls, times: np.ndarray, duration: float) -> Self:
        """Labels count from the first frame, unless this is an AVA film cut to their part."""
        first, last = times.min(), times.max()
        fits_only_if_cut = first >= _AVA_FROM - 1 and last - _AVA_FROM < duration + 1 < last
        return cls(labels=_AVA_FROM if fits_only_if_cut and duration < _AVA_FOR + 60 else 0.0)

    def from_container(self, time: float) -> float:
        return time - self.container

    def to_container(self, time: float) -> float:
        return time + self.container

    def from_labels(self, times: np.ndarray) -> np.ndarray:
        return times - self.labels

    def to_labels(self, times: Any) -> Any:
        return times + self.labels


def changes(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A table of the first value, and of each that differs from the one before."""
    return np.column_stack([times, values])[np.diff(values, prepend=np.nan) != 0]


def _checked(rows: list) -> np.ndarray:
    table = np.array(rows, float)
    if table.ndim != 2 or table.shape[1] != 2 or not np.isfinite(table).all():
        raise ValueError("expected [time, offset] pairs")
    if (np.diff(table[:, 0]) < 0).any():
        raise ValueError("the times are out of order")
    return table
