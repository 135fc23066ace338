"""ELAN's and Praat's annotation files: named tiers of labelled intervals."""

import mimetypes
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

Tiers = Mapping[str, Sequence[tuple[float, float, str]]]
"""Each tier's start, end and label, in order and without overlap."""

_KINDS = {".wav": "audio/x-wav"}  # ELAN draws a waveform only for this name


def eaf_text(tiers: Tiers, media: Sequence[Path], folder: Path) -> str:
    """For a file in `folder`, from which ELAN finds the media even if both move together."""
    from pympi import Elan

    document = Elan.Eaf(author="asdcli")
    document.remove_tier("default")
    for path in media:
        relative = None
        with suppress(ValueError):  # on another drive
            relative = "./" + Path(os.path.relpath(path, folder)).as_posix()
        kind = _KINDS.get(path.suffix.lower()) or mimetypes.guess_type(path.name)[0] or "unknown"
        # ELAN takes these addresses as plain paths: it does not decode %20.
        whole = path.absolute().as_posix()
        address = f"file:{whole}" if whole.startswith("//") else f"file:///{whole.lstrip('/')}"
        document.add_linked_file(address, relative, kind)
    for name, intervals in tiers.items():
        document.add_tier(name, part=name)
        for start, end, label in _milliseconds(intervals):
            document.add_annotation(name, start, end, label)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + Elan.to_string(document)


def textgrid_lines(tiers: Tiers, duration: float) -> Iterator[str]:
    """Praat's long text form, whose tiers must cover all the time from 0."""
    timed = {name: _milliseconds(intervals) for name, intervals in tiers.items()}
    last = max([round(duration * 1000), *(own[-1][1] for own in timed.values() if own)])
    yield 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
    yield f"{_extent(0, last, '')}tiers? <exists>\nsize = {len(timed)}\nitem []:\n"
    for number, (name, own) in enumerate(timed.items(), 1):
        filled, reached = [], 0
        for start, end, label in [*own, (last, last, "")]:
            filled += [(reached, start, ""), (start, end, label)]
            reached = end
        filled = [interval for interval in filled if interval[0] < interval[1]]
        pad = " " * 8
        yield f'    item [{number}]:\n{pad}class = "IntervalTier"\n{pad}name = {_quoted(name)}\n'
        yield f"{_extent(0, last, pad)}{pad}intervals: size = {len(filled)}\n"
        for index, (start, end, label) in enumerate(filled, 1):
            yield f"{pad}intervals [{index}]:\n{_extent(start, end, pad + '    ')}"
            yield f"{pad}    text = {_quoted(label)}\n"


def _milliseconds(intervals: Sequence[tuple[float, float, str]]) -> list[tuple[int, int, str]]:
    rounded = ((round(start * 1000), round(end * 1000), label) for start, end, label in intervals)
    return [interval for interval in rounded if interval[0] < interval[1]]


def _extent(start: int, end: int, pad: str) -> str:
    return f"{pad}xmin = {start / 1000}\n{pad}xmax = {end / 1000}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
