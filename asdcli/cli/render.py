"""asd render"""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import progress_bar, say
from asdcli.cli.flags import Device, Force, RunArgument, Subtitles, take_run
from asdcli.outputs.overlay.rendering import render


def command(
    run: RunArgument = None,
    heatmaps: Annotated[
        bool,
        typer.Option("--heatmaps", help="Show where bias or flow looks, and what bias weighs."),
    ] = False,
    evidence: Annotated[
        bool, typer.Option("--evidence", help="Show the evidence for speaking in place of SE maps.")
    ] = False,
    subtitles: Subtitles = False,
    captions: Annotated[
        bool,
        typer.Option("--captions", help="Describe the picture of each speaker. Not their words."),
    ] = False,
    caption_model: Annotated[
        str | None,
        typer.Option(metavar="NAME|FOLDER", help="The captioner. Default: the run's, or ViT-GPT2."),
    ] = None,
    flow: Annotated[bool, typer.Option("--flow", help="Show each face's optical flow.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: overlay.mp4 in the run folder.")
    ] = None,
    device: Device = "auto",
    force: Force = False,
) -> None:

    taken = take_run(run)
    with progress_bar("Rendering") as progress:
        path = render(
            taken,
            heatmaps=heatmaps,
            evidence=evidence,
            subtitles=subtitles,
            captions=captions,
            caption_model=caption_model,
            flow=flow,
            output=output,
            device=device,
            force=force,
            progress=progress,
        )
    say(str(path))
