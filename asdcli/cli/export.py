"""asd export"""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import note, say
from asdcli.cli.flags import Force, Hysteresis, MinPause, MinTurn, RunArgument, Threshold, take_run
from asdcli.outputs.editing.options import ASPECT, MIN_HOLD
from asdcli.outputs.exports import FORMAT, FORMATS, export
from asdcli.turns.options import TURNS, TurnOptions


def command(
    run: RunArgument = None,
    format: Annotated[str, typer.Option("--format", "-f", help=f"{', '.join(FORMATS)}.")] = FORMAT,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: a file in the run folder.")
    ] = None,
    aspect: Annotated[
        str, typer.Option(metavar="W:H", help="For otio: as given to asd reframe.")
    ] = ASPECT,
    min_hold: Annotated[
        float, typer.Option(metavar="SECONDS", help="For otio: as given to asd reframe.")
    ] = MIN_HOLD,
    threshold: Threshold = TURNS.threshold,
    hysteresis: Hysteresis = TURNS.hysteresis,
    min_turn: MinTurn = TURNS.min_turn,
    min_pause: MinPause = TURNS.min_pause,
    force: Force = False,
) -> None:

    turns = TurnOptions(threshold, hysteresis, min_turn, min_pause)
    path = export(
        take_run(run),
        format=format,
        output=output,
        aspect=aspect,
        min_hold=min_hold,
        turns=turns,
        force=force,
    )
    suggested = [name for name, (file, _) in FORMATS.items() if _suffix(file) == _suffix(path)]
    if suggested and format.lower() not in suggested:
        note(f"Warning: {path} holds the format '{format}'. Did you mean --format {suggested[0]}?")
    say(str(path))


def _suffix(path: str | Path) -> str:
    return Path(path).suffix.lower()
