"""The `asd` command. Only the command that is asked for is imported, so that help is instant."""

import gc
import glob
import os
import sys
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import note, show_log
from asdcli.core.errors import AsdError, UsageError
from asdcli.core.release import VERSION

# Each is a module of this package, with a function named `command`.
COMMANDS = {
    "detect": "Track people, score their speech and write a run folder.",
    "live": "Say who is speaking in a camera, a stream or a pipe, as it plays.",
    "evaluate": "Measure predictions against labels.",
    "render": "Draw a run over its video.",
    "explain": "Write an offline page that shows who spoke when, and why.",
    "export": "Write who spoke when in another tool's format.",
    "people": "See, name, merge and split the people in a run.",
    "review": "Correct turns and people in a browser.",
    "import": "Take corrected turns back from ELAN, Praat, RTTM or a spreadsheet.",
    "transcribe": "Find who said what.",
    "reframe": "Crop a video so that it follows the speaker.",
    "clips": "Cut single-speaker clips for a data set.",
    "train": "Train or fine-tune a model, from labelled or unlabelled video.",
    "models": "List the models and where their weights are.",
}
_ANYWHERE = ("--debug", "--verbose")  # these work after a command's name as well as before it


def build_app(wanted: Collection[str]) -> typer.Typer:
    """The commands that are not `wanted` are only listed."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for name, summary in COMMANDS.items():
        run = import_module(f"asdcli.cli.{name}").command if name in wanted else lambda: None
        app.command(name, help=f"{summary}\n\n{run.__doc__ or ''}")(run)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"asd {VERSION}")
        raise typer.Exit


def _options(
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Say what was decided.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Tell who is speaking in a video."""


def _as_path(argument: str) -> str:
    """Keep a file named like AVA's -5KQ66BBWC4.mp4 from being read as an option."""
    is_file = argument.startswith("-") and "." in argument and Path(argument).is_file()
    return f".{os.sep}{argument}" if is_file else argument


def _expanded(argument: str) -> list[str]:
    """Windows' shells leave wildcards to the program. There, brackets are plain characters."""
    if sys.platform != "win32" or not {"*", "?"} & set(argument):
        return [argument]
    return sorted(glob.glob(argument.replace("[", "[[]"))) or [argument]  # noqa: PTH207


def main() -> None:
    given = (argument for argument in sys.argv[1:] if argument not in _ANYWHERE)
    arguments = [_as_path(one) for argument in given for one in _expanded(argument)]
    show_log("--verbose" in sys.argv)
    # Importing torch makes a million long-lived objects; collecting less often saves 0.3 s.
    gc.set_threshold(200_000)
    try:
        build_app([name for name in arguments if name in COMMANDS][:1])(arguments, prog_name="asd")
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        if isinstance(error, AsdError):
            note(f"Error: {error}")
        else:
            note(f"Error: {type(error).__name__}: {error}. Run with --debug for the traceback.")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        # Nor need they be swept on the way out, unless Triton would report its own as leaks.
        if "triton" not in sys.modules:
            gc.freeze()
