"""asd review"""

import webbrowser
from typing import Annotated

import typer

from asdcli.cli.console import note, say
from asdcli.cli.flags import RunArgument, take_run
from asdcli.outputs.review.server import review


def command(
    run: RunArgument = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    def ready(address: str) -> None:
        say(address)
        note("Every change is saved at once. Press Ctrl-C when you have finished.")
        if not no_browser:
            webbrowser.open(address)

    review(take_run(run), port=port, ready=ready)
