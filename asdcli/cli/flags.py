"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import note
from asdcli.runs.run import Run, find_run

Threshold = Annotated[
    float | None, typer.Option(help="A turn reaches this probability. Default: the model's.")
]
Hysteresis = Annotated[float, typer.Option(help="A turn lasts while within this of the threshold.")]
MinTurn = Annotated[float, typer.Option(metavar="SECONDS", help="Drop shorter turns.")]
MinPause = Annotated[float, typer.Option(metavar="SECONDS", help="Bridge shorter pauses.")]
RunArgument = Annotated[
    Path | None,
    typer.Argument(
        metavar="RUN",
        help="A run folder or its video. Default: the latest run in asd-out/.",
        show_default=False,
    ),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace an output that asd did not write for this run.")
]


Subtitles = Annotated[
    bool, typer.Option("--subtitles", help="Show the spoken words, from asd transcribe.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]


def take_run(path: Path | None) -> Run:
    run = find_run(path)
    note(f"Using the run in {run.folder}")
    return run
