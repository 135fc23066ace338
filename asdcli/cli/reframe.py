"""asd reframe"""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import note, progress_bar, say
from asdcli.cli.flags import (
    Force,
    Hysteresis,
    MinPause,
    MinTurn,
    RunArgument,
    Subtitles,
    Threshold,
    take_run,
)
from asdcli.outputs.editing.options import ASPECT, MIN_HOLD
from asdcli.outputs.editing.reframing import reframe
from asdcli.turns.options import TURNS, TurnOptions


def command(
    run: RunArgument = None,
    aspect: Annotated[str, typer.Option(metavar="W:H", help="The picture's shape.")] = ASPECT,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: an MP4 in the run folder.")
    ] = None,
    height: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="Default: the most that the source holds.")
    ] = None,
    min_hold: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="The shortest view, unless the shot is shorter."),
    ] = MIN_HOLD,
    plan_only: Annotated[
        bool, typer.Option("--plan-only", help="Write the plan, to edit before rendering.")
    ] = False,
    subtitles: Subtitles = False,
    threshold: Threshold = TURNS.threshold,
    hysteresis: Hysteresis = TURNS.hysteresis,
    min_turn: MinTurn = TURNS.min_turn,
    min_pause: MinPause = TURNS.min_pause,
    force: Force = False,
) -> None:

    turns = TurnOptions(threshold, hysteresis, min_turn, min_pause)
    taken = take_run(run)
    with progress_bar("Reframing") as progress:
        done = reframe(
            taken,
            aspect=aspect,
            output=output,
            height=height,
            min_hold=min_hold,
            plan_only=plan_only,
            subtitles=subtitles,
            turns=turns,
            force=force,
            progress=progress,
        )
    if done.plan.edited:
        note(f"Followed your edited plan, {done.plan.path}. Delete it to plan afresh.")
    elif done.video:
        note(f"To change the cuts or crops, edit {done.plan.path} and run this again.")
    say(str(done.video or done.plan.path))
