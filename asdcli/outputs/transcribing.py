"""Storing a run's words: from Whisper, or from the user's own transcript."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import InputError, UsageError
from asdcli.core.files import AnyPath, check_replaceable, whole_file
from asdcli.core.records import Progress
from asdcli.formats.transcripts import Word, read_transcript
from asdcli.media.sound import SAMPLE_RATE, Soundtrack
from asdcli.models.catalog import WHISPER, whisper_name
from asdcli.outputs.languages import by_language, sample_of
from asdcli.runs.run import WORDS, Run, find_run
from asdcli.turns.speech import load_voice
from asdcli.turns.timeline import load_timeline
from asdcli.turns.words import words_text

_MARGIN = 0.2  # seconds kept around detected speech
_AT_ONCE = 28.0  # seconds of speech in each of Whisper's windows


def transcribe(
    run: Run | AnyPath | None = None,
    *,
    source: AnyPath | None = None,
    whisper: AnyPath | None = None,
    language: str | None = None,
    device: str = "auto",
    force: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Write words.json in the run, as `asd transcribe` does.

    source: an SRT, WebVTT or Whisper JSON file to take the words from, in place of a model.
    whisper, language: a size, a hub name or a folder; a code such as "en", or else it is found.
    force: replace words that the user has edited.
    progress: called with the seconds of speech done and their total.
    """
    if source and (whisper or language):
        raise UsageError("--from takes the place of a model. Leave out --whisper and --language.")
    path = (run := find_run(run)).folder / WORDS
    check = partial(check_replaceable, path, partial(run.wrote, path), force)
    check()
    if source:
        name, words = Path(source).name, read_transcript(Path(source))
        start, end = run.manifest.span
        if not (words := [word for word in words if word.end > start and word.start < end]):
            raise InputError(f"{source} has no words within {run.folder}'s video. Check its times.")
    else:
        name = whisper_name(os.fspath(whisper or WHISPER))
        words = list(_hear(run, name, language, device, progress))
    with whole_file(path) as scratch:
        scratch.write_text(words_text(name, words), encoding="utf-8", errors="replace")
        check()
    run.record(path)
    return path


def _hear(
    run: Run, name: str, language: str | None, device: str, progress: Progress | None
) -> Iterator[Word]:
    if run.manifest.options.get("no_audio") or not (source := run.sound()):
        raise InputError(
            f"{run.folder} was made without sound. Detect again with it, or use --from."
        )
    from asdcli.models.whisper import SAMPLE_SECONDS, Whisper

    model, offsets = Whisper(name, device, language), run.offsets()
    voice = offsets.heard(load_voice(run))
    # Speech that the user has marked is heard too, even where no voice was detected.
    timeline = load_timeline(run)
    marked = (t.offsets(offsets).heard(t.person.speaking) for t in timeline.tiers if t.person)
    speech = spans.union(spans.union(voice, *marked) + np.array([-_MARGIN, _MARGIN])).clip(0)
    unsure = [] if model.language else timeline.as_heard().people
    sections = by_language(
        speech,
        (tier.turns for tier in unsure),
        lambda turns: model.language_of(sample_of(source, turns, SAMPLE_SECONDS)),
    )
    done, total = 0.0, spans.total(speech)
    with Soundtrack(source, float(speech[0, 0]) if len(speech) else 0) as sound:
        windows = ((parts, code) for own, code in sections for parts in _windows(own, sound))
        for parts, expected in windows:
            edges = (parts * SAMPLE_RATE).astype(int).tolist()
            samples = np.concatenate([sound.read(first, stop - first)[0] for first, stop in edges])
            sound.forget(edges[-1][1])
            ends = np.cumsum(spans.lengths(parts))
            for word in model.words(samples, expected):
                # A word belongs to the part that holds its middle, and never reaches over a pause.
                part = min(int(ends.searchsorted((word.start + word.end) / 2)), len(parts) - 1)
                times = np.clip(np.array(word[:2]) + parts[part, 1] - ends[part], *parts[part])
                yield Word(float(times[0]), float(times[1]), word.text)
            if progress:
                progress(done := done + float(ends[-1]), total)


def _windows(speech: np.ndarray, sound: Soundtrack) -> Iterator[np.ndarray]:
    """Spans that fill a window between them. Unbroken speech is cut where it is quietest."""
    parts, room = list[tuple[float, float]](), _AT_ONCE
    for start, end in speech.tolist():
        while end - start > room:
            if room > _AT_ONCE / 4:
                first = round((start + room - 5) * SAMPLE_RATE)
                levels = sound.read(first, 5 * SAMPLE_RATE).reshape(50, -1).std(1)
                parts.append((start, start := first / SAMPLE_RATE + (levels.argmin() + 0.5) / 10))
            yield np.array(parts)
            parts, room = [], _AT_ONCE
        parts.append((start, end))
        room -= end - start
    if parts:
        yield np.array(parts)
