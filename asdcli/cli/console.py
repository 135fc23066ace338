"""What the commands share when they print: results to stdout, everything else to stderr."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from asdcli.core.records import Progress

# Markup is off so that file names and people's names stay text.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note("Warning: " * (record.levelno >= logging.WARNING) + record.getMessage())


def show_log(verbose: bool) -> None:
    logging.getLogger("asdcli").setLevel(logging.INFO if verbose else logging.WARNING)
    logging.getLogger("asdcli").addHandler(_Notes())


def say(line: str) -> None:
    """One unwrapped line of results."""
    out.print(_printable(line), soft_wrap=True)


def note(line: str) -> None:
    """One unwrapped line of progress or warning."""
    err.print(_printable(line), soft_wrap=True)


def _printable(line: str) -> str:
    """A file name may hold bytes that are not text."""
    return line.encode(errors="replace").decode()


@contextmanager
def progress_bar(label: str, unit: str = "frames") -> Iterator["Progress"]:
    """A bar with speed and time left, shown only on a terminal."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:3.0f}% {task.fields[rate]}", markup=False),
        TimeRemainingColumn(),
    )
    with Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, refresh_per_second=4
    ) as bar:
        task = bar.add_task(label, total=None, rate="")

        def update(done: float, total: float) -> None:
            speed = bar.tasks[0].speed
            rate = f"{speed:,.{0 if speed >= 10 else 1}f} {unit}/s" if speed else ""
            bar.update(task, completed=done, total=total or None, rate=rate)

        yield update
