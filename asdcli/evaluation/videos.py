"""Scoring labelled boxes straight from their videos."""

from functools import partial
from pathlib import Path

from asdcli.core.errors import InputError, some
from asdcli.core.records import Progress, Rows
from asdcli.detection.options import DetectorOptions, VideoOptions
from asdcli.formats.keys import rows_by
from asdcli.media.listing import list_videos
from asdcli.models.catalog import MODEL
from asdcli.runs.run import Run


def score_videos(
    labels: Rows,
    bodies: Rows | None,
    folder: Path,
    options: DetectorOptions,
    out: Path,
    progress: Progress | None,
) -> list[Run]:
    """A run for each labelled video in the folder. Finished ones are not made again."""
    labelled = rows_by(labels.video_ids)
    files = _find(folder, list(labelled))
    body_rows = {} if bodies is None else rows_by(bodies.video_ids)

    from asdcli.detection.detector import Detector
    from asdcli.detection.jobs import Job, weights_sha256

    detector = Detector(model=options.model, weights=options.weights, device=options.device)
    weights = weights_sha256(detector.options)
    # Apart from the user's own runs of these videos, and from other models'.
    name = f"{options.weights.stem}-{weights[:8]}" if options.weights else options.model or MODEL
    out = out / f"labelled-{name}"
    total = sum(len(labelled[video]) for video in files)

    def report(before: int, share: int, done: float, whole: float) -> None:
        if progress:
            progress(before + share * (done / whole if whole else 0), total)

    runs, failures, before = [], [], 0
    for video, path in files.items():
        rows = labels.select(labelled[video])
        own = bodies.select(body_rows[video]) if bodies and video in body_rows else None
        job = Job(path, out, detector.options, VideoOptions(), rows, own)
        try:
            step = partial(report, before, len(rows))
            runs.append(job.finished(weights) or detector.run(job, step))
        except InputError as error:  # hours of other videos need not wait for this one's repair
            failures.append(str(error))
        before += len(rows)
    if failures:
        summary = (
            f"{len(failures)} of {len(files)} videos could not be scored. Repair or move them and "
            "run this again: the others will not be redone."
        )
        raise InputError("\n".join([summary, *failures]))
    return runs


def _find(folder: Path, videos: list[str]) -> dict[str, Path]:
    """Each video id's file: the one of that name, at any depth."""
    if folder.is_file() and len(videos) == 1:
        return {videos[0]: folder}
    wanted, found = set(videos), dict[str, Path]()
    for path in list_videos([folder]):
        if path.stem in wanted and path.is_file():
            if path.stem in found:
                raise InputError(
                    f"{found[path.stem]} and {path} are both video {path.stem}. Move one away."
                )
            found[path.stem] = path
    if not found:
        raise InputError(
            f"{folder} has none of the labelled videos ({some(videos)}). "
            "Give a folder of videos named by their video ids."
        )
    return found
