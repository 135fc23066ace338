"""asd people"""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import note, progress_bar, say
from asdcli.cli.flags import Force, Hysteresis, MinPause, MinTurn, RunArgument, Threshold, take_run
from asdcli.cli.summary import print_timeline
from asdcli.core.errors import InputError, UsageError
from asdcli.outputs.contact_sheet import write_sheet
from asdcli.turns.changing import change_people
from asdcli.turns.options import TURNS, TurnOptions
from asdcli.turns.timeline import load_timeline


def command(
    run: RunArgument = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="P1=NAME", help="Name a person. May be repeated.")
    ] = None,
    merge: Annotated[
        list[str] | None, typer.Option(metavar="P1,P3", help="Make these people one.")
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(
            metavar="4,7|P1",
            help="Make these tracks a new person, or each of a person's tracks one.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The sheet. Default: people.png in the run folder."),
    ] = None,
    threshold: Threshold = TURNS.threshold,
    hysteresis: Hysteresis = TURNS.hysteresis,
    min_turn: MinTurn = TURNS.min_turn,
    min_pause: MinPause = TURNS.min_pause,
    force: Force = False,
) -> None:

    turns = TurnOptions(threshold, hysteresis, min_turn, min_pause)
    if not all("=" in pair for pair in name or ()):
        raise UsageError('--name needs a person and a name, as in --name "P1=Ada Lovelace".')
    if output and output.suffix.lower() != ".png":
        raise UsageError(f"{output} would hold a PNG. Give --output a name that ends in .png.")
    taken = take_run(run)
    if changed := bool(name or merge or split):
        pairs = (pair.split("=", 1) for pair in name or ())
        names = {who.strip(): new for who, new in pairs}
        change_people(taken, split=_lists(split), merge=_lists(merge), names=names)
    timeline = load_timeline(taken, turns)
    print_timeline(timeline)
    people = [tier.person for tier in timeline.tiers if tier.person]
    try:
        with progress_bar("Finding faces", "tracks") as progress:
            say(str(write_sheet(taken, people, output, progress, force)))
    except InputError as error:
        if not changed:
            raise
        note(f"Your changes are saved, but there is no new sheet. {error}")


def _lists(values: list[str] | None) -> list[list[str]]:
    return [[part.strip() for part in value.split(",")] for value in values or ()]
