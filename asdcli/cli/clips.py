"""asd clips"""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import note, progress_bar, say
from asdcli.cli.flags import Force, Hysteresis, MinPause, MinTurn, RunArgument, Threshold, take_run
from asdcli.outputs.editing.data_set import clips, runs_in
from asdcli.outputs.editing.options import CLIPS, MIN_SYNC, Crop
from asdcli.turns.options import TURNS, TurnOptions


def command(
    run: RunArgument = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Default: clips/ in the run folder, or asd-clips/ for a folder of runs.",
        ),
    ] = None,
    crop: Annotated[Crop, typer.Option(help="What to show.")] = CLIPS.crop,
    size: Annotated[int, typer.Option(metavar="PIXELS", help="The square's side.")] = CLIPS.size,
    min_length: Annotated[
        float, typer.Option(metavar="SECONDS", help="Drop shorter clips.")
    ] = CLIPS.min_length,
    max_length: Annotated[
        float, typer.Option(metavar="SECONDS", help="Divide longer clips.")
    ] = CLIPS.max_length,
    min_face: Annotated[
        float, typer.Option(metavar="PIXELS", help="The least face width in the source.")
    ] = CLIPS.min_face,
    min_confidence: Annotated[
        float, typer.Option(help="The least mean probability of speaking.")
    ] = CLIPS.min_confidence,
    min_sync: Annotated[
        float | None,
        typer.Option(help=f"The least mean synchrony. Default: {MIN_SYNC}, given sound."),
    ] = CLIPS.min_sync,
    max_yaw: Annotated[
        float | None, typer.Option(metavar="DEGREES", help="Drop faces that are turned further.")
    ] = CLIPS.max_yaw,
    threshold: Threshold = TURNS.threshold,
    hysteresis: Hysteresis = TURNS.hysteresis,
    min_turn: MinTurn = TURNS.min_turn,
    min_pause: MinPause = TURNS.min_pause,
    force: Force = False,
) -> None:
    """RUN may also be a folder of runs, whose clips are added to one data set."""

    turns = TurnOptions(threshold, hysteresis, min_turn, min_pause)
    taken = run if (many := runs_in(run)) else take_run(run)
    with progress_bar("Cutting", "runs" if many else "clips") as progress:
        done = clips(
            taken,
            output=output,
            crop=crop,
            size=size,
            min_length=min_length,
            max_length=max_length,
            min_face=min_face,
            min_confidence=min_confidence,
            min_sync=min_sync,
            max_yaw=max_yaw,
            turns=turns,
            force=force,
            progress=progress,
        )
    refused = "".join(f"; {count} left out by {flag}" for flag, count in done.refused.items())
    note(f"Clips written: {len(done.files)}{refused}")
    if done.replaced:
        note(f"Earlier clips removed: {done.replaced}. Another --output keeps each set.")
    say(str(done.manifest))
