"""Reading turns back from ELAN, Praat and spreadsheets, as those programs save them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from asdcli.core.errors import InputError
from asdcli.formats.spreadsheets import from_text
from asdcli.formats.table import Table
from asdcli.formats.text import read_text

WORDS_TIER = " (words)"  # ends the name of a tier that holds a speaker's words

_NOT_SPEECH = ("silent", "not visible", "unknown")  # any other label marks speech
_PRAAT_TOKEN = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?!\S)|!.*')


class Annotation(NamedTuple):
    speaker: str  # an id or a name
    start: float
    end: float
    name: str = ""  # where the file gives a name beside an id


def read_eaf(path: Path) -> list[Annotation]:
    """Tiers that depend on another, such as translations, hold no turns."""
    try:
        root = ElementTree.fromstring(path.read_bytes())
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"it holds {root.tag}")
        slots = {s.get("TIME_SLOT_ID"): s.get("TIME_VALUE", "") for s in root.iter("TIME_SLOT")}
        found = []
        for tier in root.iter("TIER"):
            name = tier.attrib["TIER_ID"]
            for one in [] if tier.get("PARENT_REF") else tier.iter("ALIGNABLE_ANNOTATION"):
                if _is_speech(name, one.findtext("ANNOTATION_VALUE") or ""):
                    times = (int(slots[one.get(f"TIME_SLOT_REF{n}")]) / 1000 for n in (1, 2))
                    found.append(Annotation(name, next(times), next(times)))
    except (OSError, ElementTree.ParseError, ValueError, KeyError) as error:
        raise InputError(
            f"{path} cannot be read as an ELAN file ({error}). Save it again in ELAN."
        ) from error
    return found


def read_textgrid(path: Path) -> list[Annotation]:
    """Praat's long and short text forms hold the same numbers and quoted texts, in one order."""
    matches = (m for m in _PRAAT_TOKEN.finditer(read_text(path)) if m.lastindex)
    tokens: Iterator[str] = (m[m.lastindex or 0].replace('""', '"') for m in matches)

    def take(count: int) -> list[str]:
        return [next(tokens) for _ in range(count)]

    found, names = [], set[str]()
    try:
        _, kind, _, _, tiers = take(5)
        if kind != "TextGrid":
            raise ValueError
        for _ in range(int(tiers)):
            kind, name, _, _, count = take(5)
            if name in names:
                raise InputError(f"{path} has two tiers named {name!r}. Rename or join them.")
            names.add(name)
            for _ in range(int(count)):
                *times, label = take(3 if kind == "IntervalTier" else 2)
                if kind == "IntervalTier" and label.strip() and _is_speech(name, label):
                    found.append(Annotation(name, float(times[0]), float(times[1])))
    except (StopIteration, ValueError) as error:
        raise InputError(
            f"{path} is not a whole TextGrid. In Praat, choose Save as text file."
        ) from error
    return found


def read_turns_table(path: Path) -> list[Annotation]:
    def is_header(cells: list[str]) -> bool:
        names = {cell.lower() for cell in cells}
        return {"start", "end"} <= names and bool({"person", "name", "speaker"} & names)

    if not (table := Table.find(path, is_header, is_row=lambda _: False)) or not table.header:
        raise InputError(
            f"{path} has no header with start, end, and person or name. "
            "Keep the header that asd export writes."
        )
    header = [cell.lower() for cell in table.header[: table.width]]
    for name in ("person", "name", "speaker", "start", "end"):
        if header.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Remove or rename one.")
    found = []
    for chunk in table.chunks():
        ids, names, speakers = (
            chunk.texts(header.index(name), from_text, object)
            if name in header
            else np.full(len(chunk), "", object)
            for name in ("person", "name", "speaker")
        )
        starts, ends = (chunk.numbers(header.index(name), name) for name in ("start", "end"))
        for row, (id, name) in enumerate(zip(ids, np.where(names, names, speakers), strict=True)):
            if not (id or name):
                raise table.error(chunk.first + row, "the turn has no person. Enter one.")
            found.append(Annotation(id or name, starts[row], ends[row], name if id else ""))
    return found


def _is_speech(tier: str, label: str) -> bool:
    return not tier.endswith(WORDS_TIER) and label.strip().lower() not in _NOT_SPEECH
