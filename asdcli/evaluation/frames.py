"""One video's rows as frames, and the pairs of rows that two such clocks bring together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from asdcli.core.records import Rows
from asdcli.formats.keys import codes

_ROUNDING = 0.005 + 1e-6  # seconds; AVA rounds times to 0.01
_LONGEST_FRAME = 0.04  # seconds; also the step assumed when no entity has two rows
_CHUNK_PAIRS = 500_000


@dataclass(frozen=True, slots=True, eq=False)
class Frames:
    times: np.ndarray  # (F,) increasing
    of_row: np.ndarray  # (N,) each row's frame
    step: float | None  # the usual time between an entity's rows

    @classmethod
    def of(cls, rows: Rows) -> "Frames":
        """Entities may be stamped slightly apart; times closer than any entity's own are one."""
        entities = codes(rows.entity_ids)[1]
        order = np.lexsort((rows.times, entities))
        steps = np.diff(rows.times[order])[np.diff(entities[order]) == 0]
        length = 0.9 * steps.min(initial=_LONGEST_FRAME)
        starts: list[float] = []
        for time in np.unique(rows.times).tolist():
            if not starts or time - starts[-1] >= length:
                starts.append(time)
        of_row = np.searchsorted(starts, rows.times, side="right") - 1
        return cls(np.array(starts), of_row, float(np.median(steps)) if len(steps) else None)

    def sizes(self) -> np.ndarray:
        """The number of rows in each frame."""
        return np.bincount(self.of_row, minlength=len(self.times))

    def at(self, times: np.ndarray) -> np.ndarray:
        """The frame that shows at each time, or -1."""
        return nearest(self.times, times, (self.step or _LONGEST_FRAME) / 2 + _ROUNDING)

    def empty_times(self) -> np.ndarray:
        """The times between the first frame and the last at which there is nobody."""
        if self.step is None:
            return np.empty(0)
        gaps = np.diff(self.times)
        # Rounded times make 30 a second look like steps of 0.03; their mean does not.
        usual = np.abs(gaps - self.step) <= 2 * _ROUNDING
        step = gaps[usual].mean() if usual.any() else self.step
        counts = np.where(usual, 0, np.round(gaps / step).astype(int) - 1).clip(0)
        gap, place = _expand(counts)
        return self.times[gap] + gaps[gap] * (place + 1) / (counts[gap] + 1)

    def rows_in(self, frames: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions in `frames`, each paired with every row of that frame, in chunks."""
        order, sizes = np.argsort(self.of_row, kind="stable"), np.r_[self.sizes(), 0]
        starts, chunk = np.cumsum(sizes) - sizes, _CHUNK_PAIRS // max(sizes.max(), 1) + 1
        for first in range(0, max(len(frames), 1), chunk):
            part = frames[first : first + chunk]
            position, place = _expand(sizes[part])  # frame -1 has the appended size, 0
            yield first + position, order[starts[part][position] + place]


def nearest(known: np.ndarray, times: np.ndarray, reach: float) -> np.ndarray:
    """For each time, the index of the closest of the increasing `known`, or -1 beyond `reach`."""
    if not len(known):
        return np.full(len(times), -1)
    index = np.searchsorted((known[1:] + known[:-1]) / 2, times)
    return np.where(np.abs(known[index] - times) <= reach, index, -1)


def _expand(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each index as often as its count, and 0, 1, 2... within each."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
