"""Choosing the measure from the kind of labels."""

from dataclasses import replace
from pathlib import Path

from asdcli.errors import UsageError
from asdcli.evaluation.boxes import BoxScorer
from asdcli.evaluation.columbia import score_columbia
from asdcli.evaluation.options import Options
from asdcli.evaluation.predictions import Source
from asdcli.evaluation.result import Evaluation
from asdcli.files import is_run
from asdcli.formats.ava import csv_files
from asdcli.formats.columbia import label_files
from asdcli.media.listing import VIDEO_SUFFIXES
from asdcli.options import DetectorOptions
from asdcli.records import Progress
from asdcli.runs import PREDICTIONS, find_run


def measure(
    gt: Path,
    sources: list[Source],
    options: Options,
    videos: Path | None,
    detector: DetectorOptions,
    out: Path,
    progress: Progress | None,
) -> list[Evaluation]:
    if is_run(gt):  # a run that the user corrected
        gt = gt / PREDICTIONS
    sources = [_run_if_video(source, out) for source in sources]
    rttm = gt.suffix.lower() == ".rttm"
    columbia = gt.is_dir() and not csv_files(gt) and label_files(gt)
    if rttm or columbia:
        if videos:
            raise UsageError(f"--videos needs AVA labels. For {gt}, run asd detect first.")
        if options.intervals or options.categories or options.body_boxes:
            raise UsageError("--intervals, --categories and --body-boxes need AVA labels.")
    if rttm:
        from asdcli.evaluation.turns import score_turns

        return [score_turns(gt, source, options) for source in sources]
    if columbia:
        return [score_columbia(gt, source, options) for source in sources]

    scorer = BoxScorer(gt, options)
    results = [scorer.score(source) for source in sources]
    if videos:
        from asdcli.evaluation.videos import score_videos

        runs = score_videos(scorer.labels, scorer.bodies, videos, detector, out, progress)
        result = scorer.score(runs)
        kept = f"The runs are kept in {runs[0].folder.parent}."
        results.append(replace(result, notes=[*result.notes, kept]))
    return results


def _run_if_video(source: Source, out: Path) -> Source:
    if isinstance(source, Path) and source.suffix.lower() in VIDEO_SUFFIXES and source.is_file():
        return find_run(source, out)
    return source
