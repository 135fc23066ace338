"""Planning a batch, and its summary."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from asdcli.batch.cluster import run_on_ray
from asdcli.batch.processes import run_locally
from asdcli.batch.worker import Outcome
from asdcli.errors import AsdError, UsageError
from asdcli.files import whole_file
from asdcli.formats.given import read_by_video
from asdcli.jobs import Job, weights_sha256
from asdcli.media.listing import list_videos
from asdcli.options import OUT, DetectorOptions, VideoOptions, split_options
from asdcli.publishing import check_writable
from asdcli.records import Progress

SUMMARY = "asd-summary.json"  # in the output folder


def detect_many(
    videos: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] = OUT,
    jobs: int | None = None,
    ray: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
    report: Callable[[Outcome], None] | None = None,
    **keywords: Any,
) -> list[Outcome]:
    """Detect in files and folders, as `asd detect` does. Other keywords are those of `detect`.

    Work is done in spawned processes, so a script needs the `if __name__ == "__main__"` guard.
    """
    if jobs is not None and jobs < 1:
        raise UsageError("--jobs must be at least 1.")
    paths = [videos] if isinstance(videos, str | os.PathLike) else videos
    loading, options = split_options(keywords)
    files, out = list_videos(map(Path, paths)), Path(out)
    if options.audio and len(files) > 1:
        raise UsageError("--audio is the sound of one video. Give that video alone.")
    if ray:  # actors have other working folders
        files, out = [file.absolute() for file in files], out.absolute()
        loading, options = _absolute(loading), _absolute(options)
    planned = [Job(file, out, loading, options) for file in files]
    outcomes: dict[str, Outcome] = {}

    def settle(outcome: Outcome | AsdError) -> None:
        if isinstance(outcome, AsdError):
            raise outcome
        outcomes[outcome.video] = outcome
        if report:
            report(outcome)
        if progress:
            progress(len(outcomes), len(files))

    weights, waiting = weights_sha256(loading), []
    faces, bodies = read_by_video(options.boxes), read_by_video(options.body_boxes)
    for job in planned:
        job.rows, job.body_rows = faces.get(job.video.stem), bodies.get(job.video.stem)
        if options.boxes and job.rows is None and len(planned) > 1:
            problem = f"{options.boxes} has no rows for {job.video}. Name it after its video id."
            settle(Outcome.failure(job, problem))
        elif not force and (run := job.finished(weights)):
            settle(Outcome.of(job, run, "skipped"))
        else:
            waiting.append(job)
    if waiting:
        check_writable(out)  # once, rather than as every video's own failure
        results = run_on_ray(waiting, ray, jobs) if ray else run_locally(waiting, jobs or 1)
        with closing(results):
            for result in results:
                settle(result)
    ordered = [outcomes[str(file)] for file in files]
    _write_summary(out / SUMMARY, ordered)
    return ordered


def _absolute[Options: (DetectorOptions, VideoOptions)](options: Options) -> Options:
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    paths: dict[str, Any] = {k: v.absolute() for k, v in values.items() if isinstance(v, Path)}
    return replace(options, **paths)


def _write_summary(path: Path, outcomes: list[Outcome]) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    summary = {status: counts[status] for status in ("done", "skipped", "failed")}
    with whole_file(path) as scratch:
        scratch.write_text(json.dumps(summary | {"videos": list(map(asdict, outcomes))}, indent=2))
