"""asd import"""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import say
from asdcli.cli.flags import RunArgument, take_run
from asdcli.turns.importing import import_turns


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="EAF, TextGrid, RTTM or turns.csv.")],
    run: RunArgument = None,
) -> None:
    changes = import_turns(file, take_run(run))
    for change in changes:
        who = change.id if change.name == change.id else f"{change.id} {change.name}"
        state = "new person, " * change.new + "renamed, " * change.renamed
        say(f"{who}: {state}{change.added:.2f} s of speech added, {change.removed:.2f} s removed")
    if not changes:
        say("Nothing changed.")
