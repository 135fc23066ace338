"""The official protocol: predictions on the labelled boxes, joined row for row."""

import numpy as np

from asdcli.core.errors import InputError
from asdcli.core.records import Rows
from asdcli.evaluation.frames import Frames
from asdcli.evaluation.pairs import Pairs
from asdcli.formats.keys import equal_pairs, pair_codes, rows_by

_BOX_TOLERANCE = 1e-9  # the official script's
_TIME_DECIMALS = 9  # so that 0.30000000000000004 is 0.3


def partners(rows: Rows, others: Rows) -> np.ndarray:
    """For each row, the one of `others` with its video, entity and time, or -1."""
    times = np.r_[rows.times, others.times].round(_TIME_DECIMALS)
    earlier, later = equal_pairs(_entities(rows, others), times)
    across = (earlier < len(rows)) & (later >= len(rows))
    found = np.full(len(rows), -1)
    found[earlier[across]] = later[across] - len(rows)
    return found


def on_labelled_boxes(labels: Rows, predictions: Rows) -> bool:
    """Whether most of the smaller side's boxes are on the other too, under the same entity ids.

    Times are ignored, so that a file with wrong times is refused rather than scored another way.
    Ids alone would not do: a detector's may happen to equal the labels'.
    """
    marks = _entities(labels, predictions)
    for column in range(4):
        edges = np.r_[labels.boxes[:, column], predictions.boxes[:, column]]
        marks = marks * 4_000_037 + np.rint(edges * 1e6).astype(np.int64)  # a hash: it may wrap
    few, many = sorted(np.split(marks, [len(labels)]), key=len)
    if not len(few):
        return False
    few, many = np.sort(few), np.sort(many)  # np.isin is several times slower
    return bool(np.mean(many[np.searchsorted(many[:-1], few)] == few) >= 0.5)


def join(labels: Rows, predictions: Rows, name: str) -> Pairs:
    """Every label with its prediction. The official script drops rows that have none."""
    found = partners(labels, predictions)
    joined = np.flatnonzero(found >= 0)
    unused = np.ones(len(predictions), bool)
    unused[found[joined]] = False
    distances = np.abs(labels.boxes[joined] - predictions.boxes[found[joined]]).max(1, initial=0)
    faults = [
        f"{what}: {len(rows):,} ({_examples(rows)})"
        for what, rows in (
            ("Labelled rows with no prediction", labels.select(found < 0)),
            ("Predicted rows with no label", predictions.select(unused)),
            ("Rows whose boxes differ", labels.select(joined[distances > _BOX_TOLERANCE])),
        )
        if len(rows)
    ]
    if faults:
        raise InputError(
            f"{name} does not join the labels. {'. '.join(faults)}. Official AP needs the same "
            "videos, entity ids, times and boxes in both. Correct those rows, or pass "
            "--protocol end-to-end to match by time and overlap."
        )
    faces = np.empty(len(labels), np.int64)
    for rows in rows_by(labels.video_ids).values():
        frames = Frames.of(labels.select(rows))
        faces[rows] = frames.sizes()[frames.of_row]
    return Pairs(np.arange(len(labels)), found, faces)


def _entities(first: Rows, second: Rows) -> np.ndarray:
    return pair_codes(
        np.r_[first.video_ids, second.video_ids], np.r_[first.entity_ids, second.entity_ids]
    )


def _examples(rows: Rows, count: int = 3) -> str:
    shown = zip(rows.entity_ids[:count], rows.times, rows.video_ids, strict=False)
    listed = ", ".join(f"{entity} at {time} s in {video}" for entity, time, video in shown)
    return listed if len(rows) <= count else f"{listed}, ..."
