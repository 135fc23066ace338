"""Writing CSV whose text a spreadsheet will not run, and reading such ids back."""

import csv
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from asdcli.core.files import whole_file

# Ids are join keys, so AVA's -5KQ66BBWC4 is written as it is: a spreadsheet can do no more with
# it than show #NAME?. Any other id that would run as a formula gets an apostrophe, which the
# reader takes off again.
_GUARDED = re.compile(r"'+[-=+@]")
_FORMULA = re.compile(r"[=+@]|-.*[^\w:.-]", re.DOTALL)


def write_csv(path: Path, header: Sequence[str] | None, lines: Iterable[Sequence]) -> None:
    with (
        whole_file(path) as scratch,
        # A file's name may hold bytes that are not text.
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as out,
    ):
        writer = csv.writer(out, lineterminator="\n")
        writer.writerows([header] if header else [])
        writer.writerows(lines)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def from_text(cell: str) -> str:
    return cell[1:] if as_text(cell[1:]) == cell else cell


def guard_id(id: str) -> str:
    return f"'{id}" if _FORMULA.match(id) or _GUARDED.match(id) else id


@lru_cache(1 << 16)  # also makes every block share one copy of each id
def parse_id(cell: str) -> str:
    if not cell:
        raise ValueError("the video id or entity id is missing. Enter it or remove the row.")
    if cell == "#NAME?":
        raise ValueError(
            "a spreadsheet took an id for a formula and saved #NAME?. "
            "Import the original again with the id columns as text."
        )
    return cell[1:] if _GUARDED.match(cell) else cell
