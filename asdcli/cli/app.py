"""The `asd` command. Commands import what they need when they run, so that help is instant."""

import gc
import glob
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import note, show_log
from asdcli.errors import AsdError, UsageError
from asdcli.release import VERSION

COMMANDS = (
    *("detect", "evaluate", "render", "explain", "export"),
    *("people", "reframe", "clips", "train", "models"),
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    app.command(_name)(import_module(f"asdcli.cli.{_name}").command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"asd {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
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
    # Taken out here so that --debug works after a command's name as well as before it.
    given = (argument for argument in sys.argv[1:] if argument != "--debug")
    arguments = [_as_path(one) for argument in given for one in _expanded(argument)]
    show_log()
    # Importing torch makes a million long-lived objects; collecting less often saves 0.3 s.
    gc.set_threshold(200_000)
    try:
        app(arguments, prog_name="asd")
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        if isinstance(error, AsdError):
            note(f"Error: {error}")
        else:
            note(f"Error: {type(error).__name__}: {error}. Run with --debug for the traceback.")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # nor need they be swept on the way out
