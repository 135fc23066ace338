"""captions.json. A caption belongs to a moment of a track, so it outlives renaming and merging."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from asdcli.core import spans
from asdcli.core.errors import InputError
from asdcli.core.files import AnyPath, whole_file
from asdcli.people import Person
from asdcli.runs.outputs import is_edited
from asdcli.runs.run import CAPTIONS, Run
from asdcli.turns import Turn, find_turns
from asdcli.turns.finding import find_visible

DEFAULT = "nlpconnect/vit-gpt2-image-captioning"


@dataclass(frozen=True, slots=True)
class Caption:
    track: str
    time: float  # of the frame described, on the video's clock
    main: str
    other: str | None  # None if every beam names the main caption's action


@dataclass(frozen=True, slots=True)
class TurnCaption:
    person: Person
    start: float
    end: float
    texts: tuple[str, ...]  # the main caption, then the other if there is one


def model_id(model: AnyPath) -> str:
    """A hub name, or a folder's path from anywhere."""
    path = Path(model).expanduser()
    return str(path.resolve()) if path.exists() else os.fspath(model)


def read_captions(run: Run) -> tuple[str | None, list[Caption]]:
    """The model that made the run's captions, and the captions."""
    path = run.folder / CAPTIONS
    if not path.exists():
        return None, []
    try:
        stored = json.loads(path.read_bytes())
        return str(stored["model"]), list(map(_caption, stored["captions"]))
    except (OSError, ValueError, TypeError, KeyError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} cannot be read as captions: {cause}. "
            "Correct it, or delete it and run asd render --captions."
        ) from error


def _caption(stored: dict[str, Any]) -> Caption:
    track, time, main = str(stored["track"]), float(stored["time"]), str(stored["main"])
    return Caption(track, time, main, str(stored["other"]) if stored.get("other") else None)


def write_captions(run: Run, model: str, captions: Iterable[Caption]) -> Path:
    """A file that the user edited stays theirs, so that detecting again sets it aside."""
    path = run.folder / CAPTIONS
    edited = is_edited(run, path)
    stored = {
        "model": model,
        "captions": [asdict(c) for c in sorted(captions, key=lambda c: c.time)],
    }
    with whole_file(path) as scratch:
        scratch.write_text(json.dumps(stored, indent=2, ensure_ascii=False) + "\n", "utf-8")
    if not edited:
        run.record(path)
    return path


def match_turns(
    people: Sequence[Person], captions: Iterable[Caption]
) -> Iterator[tuple[Person, Turn, Caption | None]]:
    """Every turn in view as the files stand now, with the caption of a moment within it."""
    by_track = defaultdict(list)
    for caption in captions:
        by_track[caption.track].append(caption)
    for person in people:
        own = [caption for track in person.tracks for caption in by_track[track.id]]
        turns = find_turns(person)
        for turn in compress(turns, spans.touch(spans.as_array(turns), find_visible(person))):
            yield person, turn, next((c for c in own if turn.start <= c.time < turn.end), None)


def caption_turns(run: Run, people: Sequence[Person]) -> list[TurnCaption]:
    """The turns that have a caption, in order."""
    found = [
        TurnCaption(person, *turn, tuple(text for text in (caption.main, caption.other) if text))
        for person, turn, caption in match_turns(people, read_captions(run)[1])
        if caption
    ]
    return sorted(found, key=lambda caption: caption.start)


def model_needed(run: Run, people: Sequence[Person], asked: AnyPath | None) -> str | None:
    """The model to caption with, or None if the run already has all that it would write."""
    stored, captions = read_captions(run)
    model = model_id(asked) if asked else stored or DEFAULT
    complete = model == stored and all(caption for *_, caption in match_turns(people, captions))
    return None if complete else model
