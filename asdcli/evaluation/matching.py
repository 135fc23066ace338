"""The end-to-end protocol: detections matched to labels by time and overlap."""

import numpy as np

from asdcli.core.geometry import iou
from asdcli.core.records import Rows
from asdcli.evaluation.frames import Frames
from asdcli.evaluation.pairs import Pairs, take
from asdcli.formats.keys import codes, rows_by


def match(labels: Rows, predictions: Rows, least_iou: float) -> Pairs:
    """Every label with its detection or none, and every detection that is nobody."""
    detections, parts = rows_by(predictions.video_ids), []
    for video, labelled in rows_by(labels.video_ids).items():
        predicted = detections.get(video, np.empty(0, np.int64))
        pairs = _match_video(labels.select(labelled), predictions.select(predicted), least_iou)
        parts.append(
            (take(labelled, pairs.labelled, -1), take(predicted, pairs.predicted, -1), pairs.faces)
        )
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _match_video(labels: Rows, predictions: Rows, least_iou: float) -> Pairs:
    # Detections are sampled on the labels' clock, so their own frame rate carries no weight.
    labelled, predicted = Frames.of(labels), Frames.of(predictions)
    times = np.r_[labelled.times, labelled.empty_times()]
    moments, rows = map(np.concatenate, zip(*predicted.rows_in(predicted.at(times)), strict=True))

    candidates = []
    for seen, label in labelled.rows_in(np.where(moments < len(labelled.times), moments, -1)):
        overlap = iou(predictions.boxes[rows[seen]], labels.boxes[label])
        candidates.append([column[overlap >= least_iou] for column in (seen, label, overlap)])
    seen, label, overlap = map(np.concatenate, zip(*candidates, strict=True))
    # Equal overlaps are settled by score and then by id, never by the order of the rows.
    ties = codes(labels.entity_ids)[1][label], codes(predictions.entity_ids)[1][rows[seen]]
    order = np.lexsort((*ties, -predictions.scores[rows[seen]], -overlap))

    found, false = [-1] * len(labels), [True] * len(rows)
    for one, other in zip(label[order].tolist(), seen[order].tolist(), strict=True):
        if found[one] < 0 and false[other]:
            found[one], false[other] = other, False
    nobody = np.flatnonzero(false)
    faces = np.r_[labelled.sizes(), np.zeros(len(times) - len(labelled.times), np.int64)]
    return Pairs(
        labelled=np.r_[np.arange(len(labels)), np.full(len(nobody), -1)],
        predicted=np.r_[take(rows, np.array(found), -1), rows[nobody]],
        faces=faces[np.r_[labelled.of_row, moments[nobody]]],
    )
