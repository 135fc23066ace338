"""NIST's RTTM: one line for each turn."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from asdcli.core.errors import InputError
from asdcli.core.spans import Span
from asdcli.formats.text import read_text


def token(text: str) -> str:
    """RTTM splits on spaces and has no quoting, though some readers take a first quote for it."""
    return re.sub(r'\s|^(?=")', "_", text)


def rttm_lines(video_id: str, turns: Iterable[tuple[float, float, str]]) -> Iterator[str]:
    """From start, end and name. Names that differ only in spaces stay different."""
    turns = list(turns)
    labels: dict[str, str] = {}
    for name in dict.fromkeys(name for *_, name in turns):
        label = token(name)
        while label in labels.values():
            label += "_"
        labels[name] = label
    for start, end, name in turns:
        times = f"{start:.3f} {round(end, 3) - round(start, 3):.3f}"
        yield f"SPEAKER {token(video_id)} 1 {times} <NA> <NA> {labels[name]} <NA> <NA>\n"


def read_rttm(path: Path) -> dict[str, dict[str, list[Span]]]:
    """Turns by video id, then by speaker."""
    videos: dict[str, dict[str, list[Span]]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        cells = line.split()
        if not cells or cells[0].upper() != "SPEAKER":
            continue
        try:
            start, length = (float(cells[at].replace(",", ".")) for at in (3, 4))
            # Two fields follow the name, so more mean a name with spaces, such as Speaker 2.
            speaker = " ".join([cells[7], *cells[8:-2]])
            if not (math.isfinite(start) and 0 <= length < math.inf):
                raise ValueError
        except (ValueError, IndexError):
            raise InputError(
                f"{path}, line {number}: not a turn. "
                "Give SPEAKER, video id, channel, start, duration, <NA>, <NA>, speaker."
            ) from None
        videos.setdefault(cells[1], {}).setdefault(speaker, []).append((start, start + length))
    if not videos:
        raise InputError(f"{path} has no SPEAKER lines. Give an RTTM file.")
    return videos
