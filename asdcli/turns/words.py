"""words.json, and who said each word. Speakers come from the turns as they stand now."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import InputError
from asdcli.formats.transcripts import Word
from asdcli.runs.run import WORDS, Run
from asdcli.turns.timeline import Timeline, nobody

_NEAR = 0.6  # seconds from a turn within which a word that lies outside every turn is still its
_PAUSE, _LONGEST, _LETTERS = 1.0, 6.0, 84  # what ends a cue


class Cue(NamedTuple):
    """Consecutive words of one speaker, few enough for a subtitle."""

    start: float
    end: float
    id: str
    name: str
    words: list[Word]

    @property
    def text(self) -> str:
        return text_of(self.words)


def text_of(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words).strip()


def words_text(source: str, words: Sequence[Word]) -> str:
    rows = ([round(word.start, 3), round(word.end, 3), word.text] for word in words)
    lines = ",\n".join(f"  {json.dumps(row, ensure_ascii=False)}" for row in rows)
    return f'{{"source": {json.dumps(source)}, "words": [\n{lines}\n]}}\n'


def read_words(run: Run) -> list[Word]:
    """On the sound's clock. A run that has not been transcribed has none."""
    path = run.folder / WORDS
    try:
        rows = json.loads(path.read_bytes())["words"] if path.exists() else []
        words = [Word(float(start), float(end), text + "") for start, end, text in rows]
        return sorted(words, key=lambda word: word.start)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"{path} does not list [start, end, text] for each word ({error}). "
            "Correct it, or delete it and run asd transcribe."
        ) from error


def need_words(run: Run) -> None:
    if not (run.folder / WORDS).exists():
        raise InputError(f"{run.folder} has no words yet. Run asd transcribe first.")


def find_cues(timeline: Timeline, on_sound_clock: bool = True) -> list[Cue]:
    """The run's words by speaker. Give the timeline on the video's clock."""
    if not (words := read_words(timeline.run)):
        return []
    heard, offsets = timeline.as_heard(), timeline.run.offsets()
    names = [(tier.id, tier.name) for tier in heard.tiers] + [(nobody(timeline.run),) * 2]
    cues: list[Cue] = []
    for word, speaker in zip(words, _speakers(words, heard), strict=True):
        if not on_sound_clock:
            own = heard.tiers[speaker].offsets(offsets) if speaker >= 0 else offsets
            late = float(own.at(np.array([word.start]))[0])
            word = Word(word.start - late, word.end - late, word.text)
        if cues and cues[-1].id == names[speaker][0] and _has_room(cues[-1], word):
            cues[-1].words.append(word)
            cues[-1] = cues[-1]._replace(end=max(word.end, cues[-1].end))
        else:
            cues.append(Cue(word.start, max(word.end, word.start + 0.01), *names[speaker], [word]))
    return cues


def _has_room(cue: Cue, word: Word) -> bool:
    ended = cue.text.endswith((".", "?", "!", "\u3002")) and len(cue.text) > _LETTERS / 4
    full = word.end - cue.start > _LONGEST or len(cue.text) + len(word.text) > _LETTERS
    return not (ended or full or word.start - cue.end > _PAUSE)


def _speakers(words: list[Word], timeline: Timeline) -> list[int]:
    """Each word's tier: the one whose turns hold most of it, or else lie nearest; or -1."""
    times = np.array([word[:2] for word in words]) + np.array([0, 0.01])
    best, speakers = np.zeros(len(words)), np.full(len(words), -1)
    for number, tier in enumerate(timeline.tiers):
        share = spans.covered(times, tier.turns) / spans.lengths(times)
        # Where turns overlap, or there is none, the words go with whoever speaks more around them.
        around = spans.covered(times + np.array([-_NEAR, _NEAR]), tier.turns)
        claim = share + 0.1 * around / (spans.lengths(times) + 2 * _NEAR)
        speakers[claim > best], best = number, np.maximum(best, claim)
    return speakers.tolist()
