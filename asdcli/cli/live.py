"""asd live"""

import json
import os
import signal
import sys
from contextlib import closing, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from rich.live import Live
from rich.text import Text
from typer import Argument, Option

from asdcli.cli import console
from asdcli.cli.flags import Device
from asdcli.detection.pace import LATENCY
from asdcli.models.catalog import FACE_DETECTORS, MODEL


def command(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="- for a pipe, camera, camera:NAME, or an address.")
    ],
    latency: Annotated[
        float, Option(metavar="SECONDS", help="How soon to answer. Later is more accurate.")
    ] = LATENCY,
    out: Annotated[Path | None, Option(help="Record the video here, and leave a run.")] = None,
    microphone: Annotated[str | None, Option(help="The camera's sound device.")] = None,
    model: Annotated[str | None, Option(help=f"See asd models. Default: {MODEL}.")] = None,
    weights: Annotated[
        Path | None, Option(help="A checkpoint in place of the model's own.")
    ] = None,
    device: Device = "auto",
    faces: Annotated[str, Option(help=f"{' or '.join(FACE_DETECTORS)}.")] = "mtcnn",
    min_face: Annotated[int | None, Option(help="The narrowest face to find, in pixels.")] = None,
    no_audio: Annotated[
        bool, Option("--no-audio", help="Score lip and body motion alone.")
    ] = False,
    ignore_sync: Annotated[
        bool, Option("--ignore-sync", help="Find who is talking whoever's voice is heard.")
    ] = False,
    audio_offset: Annotated[
        float | None, Option(help="Seconds by which the sound is late. Default: followed.")
    ] = None,
) -> None:
    """It prints a line of JSON for each frame, or on a terminal shows who is speaking."""
    from asdcli.detection.events import Missing
    from asdcli.detection.live.answers import Answer
    from asdcli.detection.live.watching import live

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a recording gets its run
    events = live(
        source,
        model,
        latency=latency,
        out=out,
        microphone=microphone,
        weights=weights,
        device=device,
        faces=faces,
        min_face=min_face,
        no_audio=no_audio,
        ignore_sync=ignore_sync,
        audio_offset=audio_offset,
    )
    board = Live(console=console.out) if sys.stdout.isatty() else None
    with closing(events), board or nullcontext():
        for event in events:
            if isinstance(event, Missing):
                start, end = event.span
                console.note(f"Warning: fell behind, and dropped {start:.2f} to {end:.2f} s.")
            elif not isinstance(event, Answer):
                console.note(f"Wrote {event.folder}")
            elif board:
                states = (
                    f"{p.id} {'SPEAKING' if p.speaking else 'silent  '}" for p in event.people
                )
                board.update(
                    Text(f"{event.time:7.1f} s   " + ("   ".join(states) or "nobody in view"))
                )
            elif not _printed(json.dumps(asdict(event))):
                break


def _printed(line: str) -> bool:
    """False if whoever was reading has gone."""
    try:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting would complain
        return False
    return True
