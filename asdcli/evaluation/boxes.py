"""Measuring predictions against AVA labels, by the official protocol or end to end."""

from pathlib import Path

import numpy as np

from asdcli.core.errors import InputError, some
from asdcli.core.files import is_run
from asdcli.core.records import SPEAKING_AUDIBLE, Rows
from asdcli.evaluation import breakdowns
from asdcli.evaluation.cases import Cases, intervals
from asdcli.evaluation.joining import join, on_labelled_boxes
from asdcli.evaluation.matching import match
from asdcli.evaluation.metrics import MISSED, ratio
from asdcli.evaluation.options import Options
from asdcli.evaluation.pairs import Pairs, take
from asdcli.evaluation.predictions import (
    Predictions,
    Source,
    covered,
    files_of,
    load,
    no_common_video,
    on_runs_clock,
)
from asdcli.evaluation.result import Evaluation, defined
from asdcli.formats.ava import read_rows
from asdcli.formats.keys import codes
from asdcli.people.person import labelled_rows
from asdcli.runs.run import Run


class BoxScorer:
    """Labels, read once, against which any number of predictions are measured."""

    def __init__(self, gt: Path, options: Options) -> None:
        self.gt, self.options = gt, options
        self.labels = labelled_rows(Run.open(gt)) if is_run(gt) else read_rows(gt)
        self._need_positives(self.labels, "")
        self.videos = set(self.labels.video_ids.tolist())
        self.bodies = read_rows(options.body_boxes) if options.body_boxes else None
        # What the first predictions were measured on, and their resampled AP.
        self._first: tuple[tuple, np.ndarray] | None = None

    def score(self, source: Source) -> Evaluation:
        notes: list[str] = []
        labels = self.labels
        predictions = load(source, self.videos, notes)
        if predictions.runs:
            labels = covered(labels, predictions.runs, notes)
            self._need_positives(labels, f" in what {predictions.name} covers")
        protocol, pairs = self._pair(labels, predictions, notes)

        rows = predictions.rows
        scores = take(rows.scores, pairs.predicted, MISSED)
        order = np.argsort(scores)[::-1]
        pairs = Pairs(pairs.labelled[order], pairs.predicted[order], pairs.faces[order])
        ids = take(labels.video_ids, pairs.labelled, 0)
        ids[pairs.labelled < 0] = rows.video_ids[pairs.predicted[pairs.labelled < 0]]
        names, videos = codes(ids)
        cases = Cases(
            scores=scores[order],
            truth=take(labels.labels == SPEAKING_AUDIBLE, pairs.labelled, False),
            decided=take(predictions.decisions(self.options.threshold, notes), pairs.predicted, 0),
            videos=videos,
        )
        figures = cases.measure() | {"videos": len(names), "labelled_videos": len(self.videos)}
        if protocol == "end-to-end":
            figures |= _detection_figures(pairs, cases.truth)
        groups = self._groups(pairs, labels, predictions, names, videos, notes)
        measured = {
            kind: {n: defined(cases.select(m).measure()) for n, m in masks.items() if m.any()}
            for kind, masks in groups.items()
            if masks
        }
        if len(names) > 1:
            measured["video"] = breakdowns.by_video(cases, names)
        own = Run.open(self.gt).inputs() if is_run(self.gt) else [self.gt]
        given = [*own, self.options.body_boxes, self.options.categories]
        return Evaluation(
            name=predictions.name,
            protocol=protocol,
            figures=defined(figures),
            intervals=self._intervals(cases, names, protocol, notes),
            breakdowns=measured,
            notes=notes,
            inputs=predictions.inputs + [file for p in given if p for file in files_of(p)],
            curve=cases.curve(),
        )

    def _need_positives(self, labels: Rows, where: str) -> None:
        if not (labels.labels == SPEAKING_AUDIBLE).any():
            raise InputError(
                f"{self.gt} has no SPEAKING_AUDIBLE rows{where}, and AP is undefined without "
                "positives. Use labels in which someone speaks."
            )

    def _pair(self, labels: Rows, predictions: Predictions, notes: list[str]) -> tuple[str, Pairs]:
        rows, protocol, reason = predictions.rows, self.options.protocol, "as asked"
        labelled, predicted = set(labels.video_ids.tolist()), set(rows.video_ids.tolist())
        if not predictions.runs and not predicted & labelled:
            raise no_common_video(predictions.name, predicted, labelled)
        if protocol == "auto":
            detected = any("boxes" not in run.manifest.inputs for run in predictions.runs.values())
            given = not detected and on_labelled_boxes(labels, rows)
            protocol = "official" if given else "end-to-end"
            reason = f"as the predictions are {'on' if given else 'not on'} the labelled boxes"
        if protocol == "official":
            notes.insert(0, f"Official AP, {reason}.")
            return protocol, join(labels, rows, predictions.name)

        notes.insert(
            0,
            f"End-to-end AP, {reason}. Missed speakers and false people count against it, "
            "so it is not comparable with official AP.",
        )
        if not predictions.runs and (absent := sorted(labelled - predicted)):
            notes.append(f"No predictions for {some(absent)}: everyone there counts as missed.")
        if extra := sorted(predicted - labelled):
            notes.append(f"No labels for {some(extra)}: those predictions are left out.")
        pairs = match(on_runs_clock(labels, predictions.runs, notes), rows, self.options.iou)
        if not (pairs.predicted[pairs.labelled >= 0] >= 0).any():
            notes.append("No detection matches a label. Check that both use the same clock.")
        return protocol, pairs

    def _groups(
        self,
        pairs: Pairs,
        labels: Rows,
        predictions: Predictions,
        names: list[str],
        videos: np.ndarray,
        notes: list[str],
    ) -> dict[str, breakdowns.Groups]:
        runs, size, categories = predictions.runs, self.options.frame_size, self.options.categories
        widths = [runs[n].manifest.width if runs else size[0] if size else np.nan for n in names]
        if not runs and not size:
            notes.append("Pass --frame-size for a breakdown by face width.")
        groups = {
            "face_width": breakdowns.by_width(
                pairs, labels, predictions.rows, np.array(widths)[videos]
            ),
            "orientation": breakdowns.by_orientation(pairs, predictions),
            "faces_in_frame": breakdowns.by_faces(pairs),
            "head_to_body": breakdowns.by_proportion(pairs, labels, predictions, self.bodies),
        }
        if self.bodies is not None and not groups["head_to_body"]:
            raise InputError(
                f"{self.options.body_boxes} has no body for any labelled face. "
                "Give body boxes with the labels' video ids, entity ids and times."
            )
        if categories:
            groups["category"] = breakdowns.by_category(categories, names, videos, notes)
        return groups

    def _intervals(
        self, cases: Cases, videos: list[str], protocol: str, notes: list[str]
    ) -> dict[str, tuple[float, float]]:
        if not self.options.intervals:
            return {}
        extent = videos, protocol, int(cases.truth.sum())
        if len(videos) < 2:
            notes.append("No intervals: they resample videos, and there is only one.")
            self._first = self._first or (extent, np.empty(0))
            return {}
        samples = cases.resample()
        if self._first is None:
            self._first = extent, samples["ap"]
        elif self._first[0] == extent:
            samples["ap_gain"] = samples["ap"] - self._first[1]
        return intervals(samples)


def _detection_figures(pairs: Pairs, truth: np.ndarray) -> dict[str, float]:
    labelled, missed = pairs.labelled >= 0, pairs.predicted < 0
    return {
        "detection_recall": ratio(int((labelled & ~missed).sum()), int(labelled.sum())),
        "missed_faces": int(missed.sum()),
        "missed_speakers": int((missed & truth).sum()),
        "false_faces": int((~labelled).sum()),
    }
