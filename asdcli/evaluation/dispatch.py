"""Measuring predictions in the way that the kind of labels calls for."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from asdcli.core.errors import UsageError
from asdcli.core.files import AnyPath, as_path
from asdcli.core.records import Progress
from asdcli.detection.options import DetectorOptions
from asdcli.evaluation.boxes import BoxScorer
from asdcli.evaluation.columbia import score_columbia
from asdcli.evaluation.options import COLLAR, IOU, Options, Protocol
from asdcli.evaluation.predictions import Source, name_of
from asdcli.evaluation.result import Evaluation
from asdcli.formats.ava import csv_files
from asdcli.formats.columbia import label_files
from asdcli.media.listing import VIDEO_SUFFIXES
from asdcli.runs.run import OUT, Run, find_run


def evaluate(
    gt: AnyPath,
    pred: AnyPath | Run | Sequence[Run] | None = None,
    *,
    videos: AnyPath | None = None,
    model: str | None = None,
    weights: AnyPath | None = None,
    device: str = "auto",
    out: AnyPath = OUT,
    protocol: Protocol = "auto",
    iou: float = IOU,
    threshold: float | None = None,
    intervals: bool = False,
    categories: AnyPath | None = None,
    body_boxes: AnyPath | None = None,
    frame_size: tuple[int, int] | None = None,
    collar: float = COLLAR,
    plot: AnyPath | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure one set of predictions, by default the runs in `out`. `compare` has the keywords."""
    listed = isinstance(pred, list | tuple) and any(isinstance(p, str | os.PathLike) for p in pred)
    if listed or (pred is not None and videos):
        raise UsageError("evaluate measures one thing. Use asdcli.evaluation.compare for several.")
    return compare(
        gt,
        [] if pred is None else [pred],
        videos=videos,
        model=model,
        weights=weights,
        device=device,
        out=out,
        protocol=protocol,
        iou=iou,
        threshold=threshold,
        intervals=intervals,
        categories=categories,
        body_boxes=body_boxes,
        frame_size=frame_size,
        collar=collar,
        plot=plot,
        force=force,
        progress=progress,
    )[0]


def compare(
    gt: AnyPath,
    preds: Sequence[AnyPath | Run | Sequence[Run]] = (),
    *,
    videos: AnyPath | None = None,
    model: str | None = None,
    weights: AnyPath | None = None,
    device: str = "auto",
    out: AnyPath = OUT,
    protocol: Protocol = "auto",
    iou: float = IOU,
    threshold: float | None = None,
    intervals: bool = False,
    categories: AnyPath | None = None,
    body_boxes: AnyPath | None = None,
    frame_size: tuple[int, int] | None = None,
    collar: float = COLLAR,
    plot: AnyPath | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> list[Evaluation]:
    """Measure each of `preds` against the same labels, as `asd evaluate` does.

    videos, model, weights, device: also score the labelled boxes from the videos in a folder.
    protocol, iou, threshold: how predictions meet labels, and the least score that is speaking.
    intervals: add 95% bootstrap intervals over videos.
    categories, body_boxes, frame_size: what some breakdowns need.
    collar: the seconds left out on each side of an RTTM boundary.
    plot, force: where to draw the curves, and whether they may replace another file.
    """
    if not videos and (model or weights):
        raise UsageError("--model and --weights need --videos, the folder of the labelled videos.")
    sources: list[Source] = [Path(p) if isinstance(p, str | os.PathLike) else p for p in preds]
    subject = "\n".join(map(str, [gt, *map(name_of, sources), videos, model, weights, out]))
    if plot:
        from asdcli.evaluation.plot import check_plot_path, plot_curves

        check_plot_path(Path(plot), subject, force)  # now, as --videos may take hours
    files = as_path(categories), as_path(body_boxes)
    options = Options(protocol, iou, threshold, intervals, *files, frame_size, collar)
    detector = DetectorOptions(model, as_path(weights), device)
    sources = sources if sources or videos else [Path(out)]
    results = _measure(Path(gt), sources, options, as_path(videos), detector, Path(out), progress)
    if plot:
        plot_curves(results, Path(plot), subject)
    return results


def _measure(
    gt: Path,
    sources: list[Source],
    options: Options,
    videos: Path | None,
    detector: DetectorOptions,
    out: Path,
    progress: Progress | None,
) -> list[Evaluation]:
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
