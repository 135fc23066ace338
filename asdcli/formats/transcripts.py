"""Reading SRT, WebVTT and Whisper's JSON, and writing subtitles."""

import html
import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from asdcli.core.errors import InputError
from asdcli.formats.text import read_text
from asdcli.formats.webvtt import stamp

_TIME = r"(?:(\d+):)?(\d+):(\d+)(?:[.,](\d+))?"
_TIMING = re.compile(rf"^[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}.*$", re.MULTILINE)
_WORD_TIME = re.compile(rf"<{_TIME}>")
_MARKUP = re.compile(r"</?(?:[biuv]|c|font|lang|ruby|rt)(?:[ .][^>]*)?>|\{\\[^}]*\}", re.IGNORECASE)


class Word(NamedTuple):
    """A word, or a whole cue if its words have no times. A space before it is part of its text."""

    start: float
    end: float
    text: str


def read_transcript(path: Path) -> list[Word]:
    text = read_text(path)
    try:
        words = _whisper(json.loads(text)) if path.suffix.lower() == ".json" else _subtitles(text)
        for word in words:
            if not 0 <= word.start <= word.end < math.inf:
                raise ValueError(f"{word.text.strip()!r} runs from {word.start} to {word.end} s")
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} cannot be read as a transcript: {cause}. Give SRT, WebVTT or Whisper's JSON."
        ) from error
    if not (words := [word for word in words if word.text.strip()]):
        raise InputError(f"{path} has no timed text. Give SRT, WebVTT or Whisper's JSON.")
    return sorted(words, key=lambda word: word.start)


def _subtitles(text: str) -> list[Word]:
    text, words = "\n".join(text.splitlines()), list[Word]()
    timings = list(_TIMING.finditer(text))
    if len(timings) < (arrows := len(re.findall(r"^[ \t]*\d.*-->", text, re.MULTILINE))):
        raise ValueError(f"only {len(timings)} of its {arrows} cues have times like 00:01:02,500")
    rolling = bool(_WORD_TIME.search(text)) and "<c>" in text
    for timing, after in zip(timings, [*timings[1:], None], strict=False):
        body = text[timing.end() : after and after.start()].partition("\n\n")[0]
        if after and body.endswith("\n"):  # no blank line, so the next cue's number is still here
            body = re.sub(r"\n\d+\s*$", "", body)
        start, end = _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:])
        if rolling:  # automatic captions repeat the line before, and hold it in cues of an instant
            body = body.rstrip("\n").rpartition("\n")[2] if end - start > 0.02 else ""
        parts = _WORD_TIME.split(" " + body)
        times = [start, *(_seconds(*parts[n : n + 4]) for n in range(1, len(parts), 5)), end]
        texts = [re.sub(r"\s+", " ", html.unescape(_MARKUP.sub("", part))) for part in parts[::5]]
        for n, own in enumerate(texts):
            lead = " " * (n > 0 and texts[n - 1].endswith(" ") and not own.startswith(" "))
            words.append(Word(times[n], times[n + 1], lead + own.rstrip()))
    return words


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _whisper(stored: Any) -> list[Word]:
    """As Whisper, WhisperX, OpenAI's service, whisper.cpp and transformers write it."""
    if isinstance(stored, dict):
        keys = ("words", "segments", "chunks", "transcription")
        stored = stored[next((key for key in keys if stored.get(key)), "segments")]
    items = [item for part in stored for item in part.get("words") or [part]]
    texts = [item.get("word", item.get("text")) for item in items]
    spaced = any(text.startswith(" ") for text in texts)
    words, end = [], 0.0
    for item, text in zip(items, texts, strict=True):
        if "offsets" in item:
            times = item["offsets"]["from"] / 1000, item["offsets"]["to"] / 1000
        else:
            times = item.get("timestamp") or (item.get("start"), item.get("end"))
        start = end if times[0] is None else float(times[0])  # numbers often have no times
        end = start if times[1] is None else float(times[1])
        words.append(Word(start, end, " " * (not spaced) + re.sub(r"\s+", " ", text)))
    if not end:
        raise ValueError("it has no times")
    return words


def srt_lines(cues: Iterable[tuple[float, float, str]]) -> Iterator[str]:
    """SRT cannot escape markup, so a word joiner keeps a text's brackets from opening a tag."""
    for number, (start, end, text) in enumerate(cues, 1):
        times = " --> ".join(stamp(time).replace(".", ",") for time in (start, end))
        text = re.sub(r"[<{]|--(?=>)", "\\g<0>\u2060", " ".join(text.split()))
        yield f"{number}\n{times}\n{text}\n\n"
