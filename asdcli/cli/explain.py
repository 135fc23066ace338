"""asd explain"""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import Force, RunArgument, progress_bar, say, take_run


def command(
    run: RunArgument = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: report.html in the run folder.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    force: Force = False,
) -> None:
    """Write an offline page that shows who spoke when, and why."""
    from asdcli.report import explain

    taken = take_run(run)
    with progress_bar("Explaining") as progress:
        path = explain(taken, output=output, device=device, force=force, progress=progress)
    say(str(path))
