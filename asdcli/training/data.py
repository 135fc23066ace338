"""From folders of video to cached pieces, split so that nobody is on both sides."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from asdcli.core.errors import InputError, some
from asdcli.core.files import fingerprint
from asdcli.core.records import Progress
from asdcli.detection.jobs import Job
from asdcli.detection.options import DetectorOptions, VideoOptions
from asdcli.detection.tracking.given import unbroken
from asdcli.formats.given import read_by_video
from asdcli.formats.recordings import recording_of
from asdcli.media.listing import list_videos, read_lines
from asdcli.models.speaker.specs import Spec
from asdcli.runtime.processes import in_processes
from asdcli.training.cache import SHORTEST, Piece, pieces_of
from asdcli.training.options import TrainOptions

_HELD_OUT = 0.15

_Result = tuple[list[Piece], str | None]
"""A video's pieces, and what was left out of them and why."""


def prepare(
    sources: Sequence[Path],
    spec: Spec,
    options: TrainOptions,
    progress: Progress,
    note: Callable[[str], None],
) -> tuple[list[Piece], list[Piece]]:
    """Pieces to train on, and pieces to validate on."""
    if sources and not any(source.exists() for source in sources):
        raise InputError(f"{sources[0]} does not exist. Give videos, or folders of them.")
    jobs = _jobs(list_videos(sources), options)
    held_out = _held_out([job.video for job in jobs], options)
    usable: dict[Path, list[Piece]] = {}
    work = partial(_try, spec=spec, cache=options.cache or options.out / "cache")
    for done, (job, (pieces, left_out)) in enumerate(_map(work, jobs, options.jobs), 1):
        if left_out:
            note(f"Left out: {left_out}")
        usable[job.video] = pieces
        progress(done, len(jobs))
    usable = {job.video: usable[job.video] for job in jobs if usable[job.video]}
    if not 0 < len(held_out & usable.keys()) < len(usable):  # a whole side was left out
        held_out = _held_out(list(usable), options)
    names = [video.name for video in usable if video in held_out]
    note(f"Holding out {len(names)} of {len(usable)} videos to validate on: {some(names, 100)}")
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
        chosen = _with_copies({v for v in videos if any(map(v.match, patterns))}, videos)
        if not 0 < len(chosen) < len(videos):
            raise InputError(
                f"{options.hold_out} matches {'all' if chosen else 'none'} of the usable videos, "
                f"such as {videos[0]}. Make it match only those to validate on."
            )
        return chosen
    recordings = _recordings(videos)
    shuffled = sorted(
        set(recordings.values()),
        key=lambda name: hashlib.sha256(os.fsencode(f"{options.seed}{name}")).digest(),
    )
    if len(shuffled) == 1:
        raise InputError(
            f"The videos are all copies, or named like clips of one recording ({videos[0]}, "
            f"{videos[1]}), so none can be held out. Add another recording, or list some to "
            "validate on in a file and pass --hold-out."
        )
    first = set(shuffled[: max(round(_HELD_OUT * len(shuffled)), 1)])
    return {video for video in videos if recordings[video] in first}


def _recordings(videos: list[Path]) -> dict[Path, str]:
    """Each video's recording. Two recordings that hold copies of one file are the same."""
    names, owners = {video: recording_of(video.stem) for video in videos}, dict[str, Path]()
    for video in videos:
        kept, same = names[owners.setdefault(_content(video), video)], names[video]
        if kept != same:
            names = {other: kept if name == same else name for other, name in names.items()}
    return names


def _with_copies(chosen: set[Path], videos: list[Path]) -> set[Path]:
    contents = set(map(_content, chosen))
    return {video for video in videos if _content(video) in contents}


def _content(video: Path) -> str:
    with suppress(OSError):  # it will be left out, with the reason
        if video.is_file():
            return fingerprint(video)
    return str(video)


def _try(job: Job, spec: Spec, cache: Path) -> _Result:
    try:
        info, _, given = job.check()
    except InputError as error:
        return [], str(error).partition(" Pass --")[0]  # detection's remedies are not ours
    if given and 0 < info.duration < (first := given.clock.from_labels(given.rows.times.min())):
        return [], f"{job.video} lasts {info.duration:.2f} s, but its labels begin at {first:g} s."
    if not (pieces := pieces_of(job, spec, cache)):
        return [], f"{job.video} has no face track long enough to use."
    tracks = unbroken(given.tracks()) if given else []
    ends = [(track.times[[0, -1]].clip(0) * spec.rate).round() for track in tracks]
    labelled = sum(last - first + 1 for first, last in ends)
    if (lost := labelled - sum(piece.length for piece in pieces)) <= 0:
        return pieces, None
    return pieces, (
        f"{lost / spec.rate:.2f} s of the {labelled / spec.rate:.2f} s labelled in {job.video}, "
        f"which lie beyond its frames or in tracks shorter than {SHORTEST / spec.rate:g} s."
    )


def _map(
    work: Callable[[Job], _Result], jobs: list[Job], workers: int
) -> Iterator[tuple[Job, _Result]]:
    if workers == 1:
        yield from zip(jobs, map(work, jobs), strict=True)
        return
    with closing(in_processes([work] * min(workers, len(jobs)), jobs)) as results:
        for job, result in results:
            if result is None:
                raise InputError(
                    f"The process that was preparing {job.video} crashed or was killed. Finished "
                    "videos are cached: repeat the command, with fewer --jobs if memory ran out."
                )
            yield job, result
