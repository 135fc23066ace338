"""Dividing speech where the language changes.

Whisper takes one language for all that it hears at once, and translates or drops the rest. A few
seconds tell a language poorly, so it is found for each person, from their longest turns.
"""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from asdcli.core import spans
from asdcli.core.records import SoundSource
from asdcli.media.sound import SAMPLE_RATE, Soundtrack

_ENOUGH = 3.0  # seconds of a person's speech that can tell their language
_INTERJECTION = 1.0  # seconds: a shorter turn is left in the language around it


def sample_of(source: SoundSource, turns: np.ndarray, seconds: int) -> np.ndarray:
    """Up to so many seconds of the longest turns."""
    pieces, room = [], seconds * SAMPLE_RATE
    for start, end in turns[np.argsort(-spans.lengths(turns))].tolist():
        if count := min(int((end - start) * SAMPLE_RATE), room):
            with Soundtrack(source, start) as sound:
                pieces.append(sound.read(round(start * SAMPLE_RATE), count)[0])
            room -= count
    return np.concatenate(pieces)


def by_language(
    speech: np.ndarray,
    people: Iterable[np.ndarray],
    language_of: Callable[[np.ndarray], str | None],
) -> Iterator[tuple[np.ndarray, str | None]]:
    """Consecutive parts of the speech, each with its language if anyone's turns tell it."""
    people = (spans.at_least(turns, _INTERJECTION) for turns in people)
    known = ((own, language_of(own)) for own in people if spans.total(own) >= _ENOUGH)
    turns = sorted((a, b, code) for own, code in known if code for a, b in own.tolist())
    since, reached, current = 0.0, 0.0, None
    for start, end, language in turns:
        if end <= reached:  # wholly within another's turn
            continue
        if current and language != current:
            change = (reached + start) / 2
            yield spans.intersect(speech, [(since, change)]), current
            since = change
        reached, current = end, language
    yield spans.intersect(speech, [(since, math.inf)]), current
