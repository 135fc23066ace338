"""asd detect"""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from asdcli.cli.console import note, progress_bar, say
from asdcli.cli.flags import Device
from asdcli.cli.summary import print_summary
from asdcli.core.errors import UsageError
from asdcli.detection.jobs import Job
from asdcli.detection.many import SUMMARY, run_many
from asdcli.detection.options import BodyMethod, DetectorOptions, VideoOptions
from asdcli.detection.worker import Outcome
from asdcli.media.listing import read_lines
from asdcli.models.catalog import FACE_DETECTORS, MODEL
from asdcli.runs.run import OUT

_DEFAULT = DetectorOptions()


def command(
    videos: Annotated[
        list[Path] | None,
        Argument(
            metavar="VIDEO|FOLDER", help="Folders are searched for videos.", show_default=False
        ),
    ] = None,
    model: Annotated[str | None, Option(help=f"See asd models. Default: {MODEL}.")] = None,
    weights: Annotated[
        Path | None, Option(help="A checkpoint in place of the model's own.")
    ] = None,
    out: Annotated[Path, Option(help="Where run folders go.")] = OUT,
    boxes: Annotated[
        Path | None, Option(help="Score this AVA CSV's rows in place of detecting.")
    ] = None,
    body_boxes: Annotated[Path | None, Option(help="WASD's body CSV, to go with --boxes.")] = None,
    start: Annotated[float, Option(help="Begin at this many seconds.")] = 0.0,
    end: Annotated[float | None, Option(help="Stop at this many seconds.")] = None,
    device: Device = _DEFAULT.device,
    faces: Annotated[str, Option(help=f"{' or '.join(FACE_DETECTORS)}.")] = _DEFAULT.faces,
    bodies: Annotated[BodyMethod, Option(help="Where body boxes come from.")] = _DEFAULT.bodies,
    min_face: Annotated[
        int | None,
        Option(help="The narrowest face to find, in pixels. Default: 30 at 720p, in proportion."),
    ] = None,
    people: Annotated[int | None, Option(help="How many different people there are.")] = None,
    audio: Annotated[
        Path | None, Option(help="A sound file that starts with the first frame.")
    ] = None,
    audio_stream: Annotated[
        int | None,
        Option(help="One audio stream, counted from 0. Default: all that carry the talk."),
    ] = None,
    audio_offset: Annotated[
        float | None,
        Option(help="Seconds by which the sound is late; negative if early. Default: found."),
    ] = None,
    raw_scores: Annotated[
        bool, Option("--raw-scores", help="Give the network's own scores, each face judged alone.")
    ] = False,
    recognize_faces: Annotated[
        bool,
        Option("--recognize-faces", help="Link people by their faces too, with a 21 MB download."),
    ] = False,
    no_audio: Annotated[
        bool, Option("--no-audio", help="Score lip and body motion alone.")
    ] = False,
    ignore_sync: Annotated[
        bool,
        Option(
            "--ignore-sync", help="Find who is talking whoever's voice is heard, as in dubbed film."
        ),
    ] = False,
    captions: Annotated[
        bool, Option("--captions", help="Describe the picture of each speaker. Not their words.")
    ] = False,
    caption_model: Annotated[str | None, Option(help="A Hugging Face name or a folder.")] = None,
    listed: Annotated[
        Path | None, Option("--list", help="A text file of more paths, one a line.")
    ] = None,
    jobs: Annotated[int | None, Option(help="Videos to work on at once. Default: 1.")] = None,
    ray: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Work on a Ray cluster: its address, auto or local."),
    ] = None,
    force: Annotated[bool, Option("--force", help="In a batch, redo finished videos too.")] = False,
) -> None:
    loading = DetectorOptions(
        model,
        weights,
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
    options = VideoOptions(start, end, boxes, body_boxes, audio, audio_stream, people, audio_offset)
    paths = [*(videos or ()), *map(Path, read_lines(listed) if listed else ())]
    if not paths:
        raise UsageError("Give a video or a folder: asd detect talk.mp4")
    if len(paths) > 1 or paths[0].is_dir() or listed or ray or jobs is not None:
        _many(partial(run_many, paths, out, loading, options, jobs, ray, force), out, ignore_sync)
    else:
        _one(Job(paths[0], out, loading, options))


def _one(job: Job) -> None:

    job.check()  # before the seconds that loading takes
    from asdcli.detection.detector import Detector

    with progress_bar(job.video.name) as progress:
        run = Detector(**asdict(job.detector)).run(job, progress)
    made = run.manifest
    print_summary(run)
    _warn(Outcome.of(job, run, "done"), job.detector.ignore_sync)
    if offset := run.offsets().describe():
        note(f"{offset} The scores allow for that.")
    if not made.tracks:
        say("No faces were found. For very small ones, lower --min-face.")
    how = f"{made.model} on {made.device}"
    speed = made.frames / max(made.timings["total"], 1e-3)
    say(f"Wrote {run.folder}: {made.frames:,} frames, {how}, {speed:,.0f} frames/s")


def _many(work: Callable[..., list[Outcome]], out: Path, ignore_sync: bool) -> None:

    def report(outcome: Outcome) -> None:
        if outcome.error:
            note(f"Error: {outcome.error}")
        elif outcome.status == "done":
            say(f"Wrote {outcome.run}")
        _warn(outcome, ignore_sync)

    with progress_bar("Detecting", "videos") as progress:
        outcomes = work(progress, report)
    counts = Counter(outcome.status for outcome in outcomes)
    say(
        f"{counts['done']} done, {counts['skipped']} skipped as finished, "
        f"{counts['failed']} failed. Details: {out / SUMMARY}"
    )
    if counts["failed"]:
        raise Exit(1)


def _warn(outcome: Outcome, ignore_sync: bool) -> None:
    for start, end in outcome.missing:
        note(
            f"Warning: {outcome.video} is damaged or cut short: "
            f"{start:.2f} to {end:.2f} s is missing."
        )
    if outcome.looks_dubbed and not ignore_sync:
        note(
            f"{outcome.video} looks dubbed: lips move while speech plays, but never in time "
            "with it. Pass --ignore-sync to find who is talking all the same."
        )
    if outcome.set_aside:
        note(f"The earlier run held more than this one replaces. It is in {outcome.set_aside}")
    if tracks := outcome.sound_tracks:
        note(
            f"{outcome.video} has several sound tracks: used audio stream{'s' * (len(tracks) > 1)} "
            f"{' and '.join(map(str, tracks))}. --audio-stream chooses one."
        )
