"""Columbia's published protocol: F1 for each speaker, and their mean."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from asdcli.core.errors import InputError, UsageError, some
from asdcli.core.geometry import areas, intersection
from asdcli.core.records import SPEAKING_AUDIBLE, Rows
from asdcli.evaluation.frames import Frames
from asdcli.evaluation.metrics import Confusion
from asdcli.evaluation.options import Options
from asdcli.evaluation.pairs import take
from asdcli.evaluation.predictions import Source, covered, load, name_of
from asdcli.evaluation.result import Evaluation, defined
from asdcli.formats.columbia import VIDEO_ID, label_files, read_columbia
from asdcli.formats.keys import rows_by

_PUBLISHED = ("bell", "boll", "lieb", "long", "sick")
_LEFT_OUT = "abbas"
_LEAST_SHARE = 0.5  # of the predicted box's area


def score_columbia(gt: Path, source: Source, options: Options) -> Evaluation:
    notes = ["Columbia's protocol: an undetected person counts as silent; extra ones are ignored."]
    predictions = load(source, None, notes)
    if len(videos := sorted(set(predictions.rows.video_ids.tolist()))) > 1:
        raise InputError(
            f"{predictions.name} has several videos ({some(videos)}), and Columbia is one. "
            "Give its rows alone."
        )
    if run := next(iter(predictions.runs.values()), None):
        predictions = replace(predictions, name=name_of(run))
        labels = read_columbia(gt, run.manifest.width, run.manifest.height)
        labels = covered(labels, {VIDEO_ID: run}, notes)
    elif options.frame_size:
        labels = read_columbia(gt, *options.frame_size)
    else:
        raise UsageError("Columbia's labels are in pixels. Pass the video's size as --frame-size.")

    found = _match(labels, predictions.rows)
    truth = labels.labels == SPEAKING_AUDIBLE
    decided = take(predictions.decisions(options.threshold, notes), found, False)
    speakers = {}
    for name, rows in rows_by(labels.entity_ids).items():
        confusion = Confusion.of(truth[rows], decided[rows])
        speakers[name] = {
            "f1": confusion.f1(),
            "precision": confusion.precision(),
            "recall": confusion.recall(),
            "rows": len(rows),
            "positives": int(truth[rows].sum()),
        }
    counted = [name for name in speakers if name != _LEFT_OUT and speakers[name]["positives"]]
    if not counted:
        raise InputError(f"Nobody who counts speaks in {gt}, so F1 is undefined. Use more labels.")
    if tuple(counted) != _PUBLISHED:
        notes.append(f"The mean is over {', '.join(counted)}, not over the published five.")
    elif _LEFT_OUT in speakers:
        notes.append(f"As published, the mean leaves out {_LEFT_OUT}.")
    mean = float(np.mean([speakers[name]["f1"] for name in counted]))
    return Evaluation(
        name=predictions.name,
        protocol="columbia",
        figures={
            "f1": mean,
            "detection_recall": float(np.mean(found >= 0)),
            "rows": len(labels),
            "positives": int(truth.sum()),
        },
        breakdowns={"speaker": {name: defined(figures) for name, figures in speakers.items()}},
        notes=notes,
        inputs=predictions.inputs + label_files(gt),
    )


def _match(labels: Rows, predictions: Rows) -> np.ndarray:
    """For each label, the prediction that lies most within it, or -1."""
    frames, found = Frames.of(predictions), np.full(len(labels), -1)
    for label, row in frames.rows_in(frames.at(labels.times)):
        boxes = predictions.boxes[row]
        share = intersection(boxes, labels.boxes[label]) / np.maximum(areas(boxes), 1e-12)
        order = np.lexsort((-predictions.scores[row], -share))
        order = order[share[order] > _LEAST_SHARE]
        matched, best = np.unique(label[order], return_index=True)
        found[matched] = row[order[best]]
    return found
