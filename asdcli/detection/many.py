"""Planning a batch, and its summary."""

import json
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from asdcli.core.errors import AsdError, UsageError
from asdcli.core.files import AnyPath, as_path, whole_file
from asdcli.core.records import Progress
from asdcli.detection.cluster import run_on_ray
from asdcli.detection.jobs import Job, weights_sha256
from asdcli.detection.options import BodyMethod, DetectorOptions, VideoOptions
from asdcli.detection.worker import Outcome, Worker
from asdcli.formats.given import read_by_video
from asdcli.media.listing import list_videos
from asdcli.runs.publishing import check_writable
from asdcli.runs.run import OUT
from asdcli.runtime.processes import in_processes

SUMMARY = "asd-summary.json"  # in the output folder


def detect_many(
    videos: Iterable[AnyPath] | AnyPath,
    *,
    out: AnyPath = OUT,
    jobs: int | None = None,
    ray: str | None = None,
    force: bool = False,
    model: str | None = None,
    weights: AnyPath | None = None,
    device: str = "auto",
    faces: str = "mtcnn",
    bodies: BodyMethod = "regressor",
    min_face: int | None = None,
    no_audio: bool = False,
    ignore_sync: bool = False,
    captions: bool = False,
    caption_model: str | None = None,
    raw_scores: bool = False,
    recognize_faces: bool = False,
    start: float = 0.0,
    end: float | None = None,
    boxes: AnyPath | None = None,
    body_boxes: AnyPath | None = None,
    audio: AnyPath | None = None,
    audio_stream: int | None = None,
    people: int | None = None,
    audio_offset: float | None = None,
    progress: Progress | None = None,
    report: Callable[[Outcome], None] | None = None,
) -> list[Outcome]:
    """Detect in files and folders, as `asd detect` does. `detect` describes most keywords.

    jobs, ray: how many videos to work on at once, and the address of a cluster to do it on.
    force: redo finished videos too.
    progress, report: called as each video ends, with the counts and with its outcome.

    Work is done in spawned processes, so a script needs the `if __name__ == "__main__"` guard.
    """
    loading = DetectorOptions(
        model,
        as_path(weights),
        device,
        faces,
        bodies,
        min_face,
        no_audio,
        ignore_sync,
        captions,
        caption_model,
        raw_scores,
        recognize_faces,
    )
    options = VideoOptions(
        start,
        end,
        as_path(boxes),
        as_path(body_boxes),
        as_path(audio),
        audio_stream,
        people,
        audio_offset,
    )
    paths = list(map(Path, [videos] if isinstance(videos, str | os.PathLike) else videos))
    return run_many(paths, Path(out), loading, options, jobs, ray, force, progress, report)


def run_many(
    paths: list[Path],
    out: Path,
    loading: DetectorOptions,
    options: VideoOptions,
    jobs: int | None,
    ray: str | None,
    force: bool,
    progress: Progress | None,
    report: Callable[[Outcome], None] | None,
) -> list[Outcome]:
    if jobs is not None and jobs < 1:
        raise UsageError("--jobs must be at least 1.")
    files = list_videos(paths)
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
        results = run_on_ray(waiting, ray, jobs) if ray else _run_locally(waiting, jobs or 1)
        with closing(results):
            for result in results:
                settle(result)
    ordered = [outcomes[str(file)] for file in files]
    _write_summary(out / SUMMARY, ordered)
    return ordered


def _run_locally(jobs: list[Job], count: int) -> Generator[Outcome | AsdError]:
    workers = [Worker(options).work for options in _spread(jobs[0].detector, min(count, len(jobs)))]
    with closing(in_processes(workers, jobs)) as results:
        yield from (outcome or Outcome.crash(job) for job, outcome in results)


def _spread(options: DetectorOptions, count: int) -> list[DetectorOptions]:
    """Each process's options, taking the GPUs in turn."""
    if count > 1 and options.device in ("auto", "cuda"):
        from asdcli.runtime.devices import usable_gpus

        if gpus := usable_gpus():
            return [replace(options, device=f"cuda:{gpus[n % len(gpus)]}") for n in range(count)]
    return [options] * count


def _absolute[Options: (DetectorOptions, VideoOptions)](options: Options) -> Options:
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    paths: dict[str, Any] = {k: v.absolute() for k, v in values.items() if isinstance(v, Path)}
    return replace(options, **paths)


def _write_summary(path: Path, outcomes: list[Outcome]) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    summary = {status: counts[status] for status in ("done", "skipped", "failed")}
    with whole_file(path) as scratch:
        scratch.write_text(json.dumps(summary | {"videos": list(map(asdict, outcomes))}, indent=2))
