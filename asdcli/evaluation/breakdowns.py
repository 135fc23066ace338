"""Sorting pairs into groups: by face size, pose, crowd, head-to-body proportion and category."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from asdcli.core.errors import InputError, some
from asdcli.core.geometry import areas, sizes
from asdcli.core.records import Rows
from asdcli.evaluation.cases import Cases
from asdcli.evaluation.frames import nearest
from asdcli.evaluation.joining import partners
from asdcli.evaluation.pairs import Pairs, take
from asdcli.evaluation.predictions import Predictions
from asdcli.evaluation.result import Figures, defined
from asdcli.formats.ava import concatenate, read_rows
from asdcli.formats.keys import groups, rows_by
from asdcli.formats.recordings import recording_of
from asdcli.formats.series import read_series
from asdcli.formats.wasd import read_categories
from asdcli.runs.run import BODIES, POSES

Groups = dict[str, np.ndarray]
"""A mask over the pairs for each group's name."""

_WIDTHS = (0, 40, 80, 120)  # pixels, as in the optical-flow paper
_YAWS = (0, 20, 40, 60)  # degrees, likewise
_PROPORTIONS = (0, 0.22, 0.34, 0.46, 0.58)  # BIAS's five steps from 0.1 to 0.7, the ends opened
_CROWD = 4
_POSE_REACH = 1.0  # seconds


def by_video(cases: Cases, names: list[str]) -> dict[str, Figures]:
    """Each video's figures, worst first. One in which nobody speaks has no AP, and comes last."""
    figures = [cases.select(rows).measure() for rows in groups(cases.videos)]
    return {names[n]: defined(figures[n]) for n in np.argsort([f["ap"] for f in figures]).tolist()}


def by_width(pairs: Pairs, labels: Rows, predictions: Rows, frame_widths: np.ndarray) -> Groups:
    labelled = take(sizes(labels.boxes)[:, 0], pairs.labelled, np.nan)
    predicted = take(sizes(predictions.boxes)[:, 0], pairs.predicted, np.nan)
    return _bins(np.where(pairs.labelled >= 0, labelled, predicted) * frame_widths, _WIDTHS)


def by_faces(pairs: Pairs) -> Groups:
    masks = {str(count): pairs.faces == count for count in range(_CROWD)}
    return masks | {f"{_CROWD}+": pairs.faces >= _CROWD}


def by_orientation(pairs: Pairs, predictions: Predictions) -> Groups:
    rows, yaws = predictions.rows, np.full(len(predictions.rows), np.nan)
    for video, numbers in rows_by(rows.video_ids).items() if predictions.runs else ():
        path = predictions.runs[video].folder / POSES
        poses = read_series(path, "yaw") if path.exists() else {}
        for entity, own in rows_by(rows.entity_ids[numbers]).items():
            if entity in poses:
                (times, values), own = poses[entity], numbers[own]
                yaws[own] = take(values, nearest(times, rows.times[own], _POSE_REACH), np.nan)
    return _bins(take(yaws, pairs.predicted, np.nan), _YAWS)


def by_proportion(
    pairs: Pairs, labels: Rows, predictions: Predictions, labelled_bodies: Rows | None
) -> Groups:
    """Face area over body area: of the labelled bodies if there are any, else of the runs'."""
    if labelled_bodies is not None:
        faces, bodies, rows = labels, labelled_bodies, pairs.labelled
    else:
        paths = (run.folder / BODIES for run in predictions.runs.values())
        bodies = concatenate([read_rows(path) for path in paths if path.exists()])
        faces, rows = predictions.rows, pairs.predicted
    if not len(bodies):
        return {}
    body_areas = take(areas(bodies.boxes), partners(faces, bodies), np.nan)
    proportions = areas(faces.boxes) / np.where(body_areas > 0, body_areas, np.nan)
    return _bins(take(proportions, rows, np.nan), _PROPORTIONS)


def by_category(path: Path, names: list[str], videos: np.ndarray, notes: list[str]) -> Groups:
    """WASD's categories. `videos` holds each pair's index into `names`."""
    listed = {
        category: np.array([name in ids or recording_of(name) in ids for name in names])
        for category, ids in read_categories(path).items()
    }
    known = np.any(list(listed.values()), axis=0)
    unknown = some(name for name, found in zip(names, known, strict=True) if not found)
    if not known.any():
        raise InputError(f"{path} lists none of the videos ({unknown}). Leave out --categories.")
    if unknown:
        notes.append(f"{path} gives no category for {unknown}.")
    return {category: members[videos] for category, members in listed.items()}


def _bins(values: np.ndarray, edges: Sequence[float]) -> Groups:
    unknown = np.isnan(values)
    if unknown.all():
        return {}
    values = values.round(6)  # so that a face of exactly 40 pixels is not 39.999...
    masks = {f"{low}-{high}": (low <= values) & (values < high) for low, high in pairwise(edges)}
    return masks | {f"{edges[-1]}+": values >= edges[-1], "unknown": unknown}
