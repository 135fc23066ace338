"""WASD's dataset_division.txt, which sorts its videos into categories."""

from pathlib import Path

from asdcli.core.errors import InputError
from asdcli.formats.text import read_text

_HEADINGS = {"interview": "OC", "debate": "SI", "podcast": "FO", "react": "HVN", "police": "SS"}
_EASY = ("OC", "SI")


def read_categories(path: Path) -> dict[str, set[str]]:
    """The YouTube ids of each category, then of Easy and Hard. An id may be in several."""
    categories: dict[str, set[str]] = {name: set() for name in _HEADINGS.values()}
    current = None
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (line := line.strip()):
            continue
        if line.startswith("#"):
            heading = line.lstrip("# \t")  # WASD's scripts have users rename them to the codes
            current = (
                heading.upper() if heading.upper() in categories else _HEADINGS.get(heading.lower())
            )
        if current is None:
            headings = ", ".join(
                f"# {name.title()} or # {code}" for name, code in _HEADINGS.items()
            )
            raise InputError(
                f"{path}, line {number}: expected one of {headings}. "
                "Give WASD's dataset_division.txt."
            )
        if not line.startswith("#"):
            categories[current].add(line)
    easy = {id for name, ids in categories.items() if name in _EASY for id in ids}
    hard = {id for name, ids in categories.items() if name not in _EASY for id in ids}
    return categories | {"Easy": easy, "Hard": hard}
