"""WebVTT cues with a voice."""

import html
from collections.abc import Iterable, Iterator, Sequence


def vtt_lines(cues: Iterable[tuple[float, float, str, Sequence[str]]]) -> Iterator[str]:
    """From start, end, the speaker's name and the lines to show, in order of start."""
    yield "WEBVTT\n"
    for start, end, name, lines in cues:
        text = "\n".join(map(_escaped, lines))
        yield f"\n{stamp(start)} --> {stamp(end)}\n<v {_escaped(name)}>{text}\n"


def _escaped(text: str) -> str:
    return html.escape(" ".join(text.split()), quote=False)


def stamp(time: float) -> str:
    seconds, thousandths = divmod(round(1000 * max(time, 0)), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{thousandths:03}"
