"""From folders of video to cached pieces, split so that nobody is on both sides."""

import hashlib
import multiprocessing
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from pathlib import Path

from asdcli.errors import InputError
from asdcli.formats.given import read_by_video
from asdcli.jobs import Job
from asdcli.media.listing import list_videos, read_lines
from asdcli.models.specs import Spec
from asdcli.options import DetectorOptions, VideoOptions
from asdcli.records import Progress
from asdcli.training.cache import Piece, pieces_of
from asdcli.training.options import TrainOptions

_HELD_OUT = 0.15
_interrupted = threading.Event()  # each process of the pool has its own

_Result = list[Piece] | str
"""A video's pieces, or why it has none."""


def prepare(
    sources: Sequence[Path],
    spec: Spec,
    options: TrainOptions,
    progress: Progress,
    warn: Callable[[str], None],
) -> tuple[list[Piece], list[Piece]]:
    """Pieces to train on, and pieces to validate on."""
    if sources and not any(source.exists() for source in sources):
        raise InputError(f"{sources[0]} does not exist. Give videos, or folders of them.")
    jobs = _jobs(list_videos(sources), options)
    held_out = _held_out([job.video for job in jobs], options)
    usable: dict[Path, list[Piece]] = {}
    work = partial(_try, spec=spec, cache=options.cache or options.out / "cache")
    for done, (job, result) in enumerate(zip(jobs, _map(work, jobs, options.jobs), strict=True), 1):
        if isinstance(result, str):
            warn(f"Left out: {result}")
        else:
            usable[job.video] = result
        progress(done, len(jobs))
    if not 0 < len(held_out & usable.keys()) < len(usable):  # a whole side was left out
        held_out = _held_out(list(usable), options)
    return (
        [piece for video, pieces in usable.items() if video not in held_out for piece in pieces],
        [piece for video, pieces in usable.items() if video in held_out for piece in pieces],
    )


def _jobs(videos: list[Path], options: TrainOptions) -> list[Job]:
    device = options.device if options.jobs == 1 else "cpu"  # a GPU is no help to many small jobs
    teacher = DetectorOptions(options.teacher, device=device, faces=options.faces)
    if not options.gt:
        return [Job(video, options.out, teacher, VideoOptions()) for video in videos]
    faces, bodies = read_by_video(options.gt), read_by_video(options.body_boxes)
    named: dict[str, Path] = {}
    for video in videos:
        if video.stem in faces and named.setdefault(video.stem, video) != video:
            raise InputError(
                f"{named[video.stem]} and {video} are both video {video.stem} of {options.gt}. "
                "Move one away."
            )
    if absent := sorted(faces.keys() - named.keys()):
        raise InputError(
            f"{options.gt} labels {len(absent)} video(s) that were not given, such as "
            f"'{absent[0]}'. Add them, named by their ids, or take their rows out."
        )
    return [
        Job(named[name], options.out, teacher, VideoOptions(), rows, bodies.get(name))
        for name, rows in faces.items()
    ]


def _held_out(videos: list[Path], options: TrainOptions) -> set[Path]:
    """Some of the videos, and never all."""
    if len(videos) < 2:
        found = f"{videos[0]} is the only one" if videos else "there are none"
        raise InputError(
            f"Training needs at least two usable videos, but {found}. "
            "Add videos of different people, with sound."
        )
    if options.hold_out:
        patterns = read_lines(options.hold_out)
        chosen = {video for video in videos if any(map(video.match, patterns))}
        if not 0 < len(chosen) < len(videos):
            raise InputError(
                f"{options.hold_out} matches {'all' if chosen else 'none'} of the usable videos, "
                f"such as {videos[0]}. Make it match only those to validate on."
            )
        return chosen
    recordings = {video: _recording(video) for video in videos}
    shuffled = sorted(
        set(recordings.values()),
        key=lambda name: hashlib.sha256(os.fsencode(f"{options.seed}{name}")).digest(),
    )
    if len(shuffled) == 1:
        raise InputError(
            f"The videos are all named like clips of one recording ({videos[0]}, {videos[1]}), "
            "so none can be held out. List some to validate on in a file, and pass --hold-out."
        )
    first = set(shuffled[: max(round(_HELD_OUT * len(shuffled)), 1)])
    return {video for video in videos if recordings[video] in first}


def _recording(video: Path) -> str:
    """Clips of one recording show the same people: WASD's <id>_30-60, or talk_003."""
    return re.sub(r"_\d+(-\d+)?$", "", video.stem)


def _try(job: Job, spec: Spec, cache: Path) -> _Result:
    try:
        info, _, given = job.check()
    except InputError as error:
        return str(error).partition(" Pass --")[0]  # detection's remedies are not ours
    if given and 0 < info.duration < (first := given.rows.times.min() - given.clock_offset):
        return f"{job.video} lasts {info.duration:.2f} s, but its labels begin at {first:g} s."
    return pieces_of(job, spec, cache) or f"{job.video} has no face track long enough to use."


def _map(work: Callable[[Job], _Result], jobs: list[Job], workers: int) -> Iterator[_Result]:
    if workers == 1:
        yield from map(work, jobs)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _one_thread)
    try:
        yield from pool.map(partial(_unless_interrupted, work), jobs)
    except BrokenExecutor as error:
        raise InputError(
            "A process that was preparing videos crashed or was killed. Finished videos are "
            "cached: repeat the command, with fewer --jobs if memory ran out."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _unless_interrupted(work: Callable[[Job], _Result], job: Job) -> _Result:
    """After Ctrl-C, a pool's process would go on to the videos that are queued for it."""
    if _interrupted.is_set():
        raise KeyboardInterrupt
    try:
        return work(job)
    except KeyboardInterrupt:
        _interrupted.set()
        raise


def _one_thread() -> None:
    import torch

    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
