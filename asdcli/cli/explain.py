"""asd explain"""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import progress_bar, say
from asdcli.cli.flags import Device, Force, RunArgument, take_run
from asdcli.outputs.report.explaining import explain


def command(
    run: RunArgument = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: report.html in the run folder.")
    ] = None,
    stills: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write full-size heatmap pictures and arrays, not a page."
        ),
    ] = None,
    at: Annotated[
        list[float] | None,
        typer.Option(metavar="SECONDS", help="A time for --stills. May be repeated."),
    ] = None,
    device: Device = "auto",
    force: Force = False,
) -> None:

    taken = take_run(run)
    with progress_bar("Explaining") as progress:
        path = explain(
            taken,
            output=output,
            stills=stills,
            at=at,
            device=device,
            force=force,
            progress=progress,
        )
    say(str(path))
