"""From the pipeline's events to an answer for each frame, with ids that last."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from asdcli.core import geometry, spans
from asdcli.core.records import Track, VideoInfo, sigmoid
from asdcli.detection.events import Boxes, Event, Reached, Scores, Voice
from asdcli.detection.results import Outputs, judged
from asdcli.models.speaker.network import probability
from asdcli.models.speaker.specs import Spec
from asdcli.people.appearance import Appearance
from asdcli.people.linking import SAME_LOOK, unit

_MEMORY = 6.0  # seconds of scores: those that await their answers, and those that bear on them
_MOST_PEOPLE = 200  # who are remembered
_SHORT_ABSENCE, _SAME_PLACE = 10.0, 0.3  # seconds; what returning to one's place adds to a likeness


@dataclass(frozen=True, slots=True)
class Face:
    id: str  # P1, P2, ...
    box: tuple[float, ...]  # x1 y1 x2 y2, in fractions of the frame
    score: float
    speaking: bool


@dataclass(frozen=True, slots=True)
class Answer:
    """Who is in one frame, and who of them is speaking."""

    time: float
    people: list[Face]


@dataclass(slots=True, eq=False)
class _Person:
    id: str
    look: np.ndarray
    box: np.ndarray = field(default_factory=lambda: np.zeros(4))
    seen: float = -np.inf


class Answers:
    """Holds a few seconds of the past, however long the source plays."""

    def __init__(
        self, spec: Spec, info: VideoInfo, together: bool, ignore_sync: bool, offset: float
    ) -> None:
        self._spec, self._size = spec, np.array([info.width, info.height] * 2)
        self._together, self._ignore_sync, self._offset = together, ignore_sync, offset
        self._frames = deque[tuple[float, dict[str, np.ndarray]]]()
        self._outputs: dict[str, Outputs] = {}
        self._voice = spans.union()
        self._looks: dict[str, np.ndarray] = {}
        self._owners: dict[str, _Person] = {}
        self._people: list[_Person] = []
        self._numbers = count(1)

    def feed(self, event: Event) -> Iterator[Answer]:
        match event:
            case Boxes(times, tracks):
                self._frames += ((time, _boxes_at(time, tracks)) for time in times.tolist())
            case Scores(name, first, values, provisional=True):
                self._revise(name, first, values)
            case Voice(span):
                self._voice = spans.union(self._voice[-40:], [span])
            case Appearance(name, "look", vector) if name in self._owners:
                self._owners[name].look = unit(self._owners[name].look + vector / 3)
            case Appearance(name, "look", vector):
                self._looks[name] = vector
            case Reached(time):
                yield from self._answer(time)

    def _revise(self, name: str, first: int, values: dict[str, np.ndarray]) -> None:
        values = {key: values[key] for key in values.keys() & {"talk", "own", "offset"}}
        stop = first + len(values["talk"])
        if earlier := self._outputs.get(name):
            kept = slice(first - earlier.first)
            values = {k: np.concatenate([earlier.values[k][kept], v]) for k, v in values.items()}
        values = {k: v[-round(_MEMORY * self._spec.rate) :] for k, v in values.items()}
        first = stop - len(values["talk"])
        self._outputs[name] = Outputs(first, np.arange(first, stop) / self._spec.rate, values)

    def _answer(self, until: float) -> Iterator[Answer]:
        if self._together:
            logits = judged(self._outputs, self._voice, self._spec, self._ignore_sync, self._offset)
            scores = {name: sigmoid(own) for name, own in logits.items()}
        else:
            scores = {
                name: probability(own.logits(own.times, self._spec), self._ignore_sync).numpy()
                for name, own in self._outputs.items()
            }
        while self._frames and self._frames[0][0] < until:
            (time, boxes), people = self._frames.popleft(), []
            for name, box in boxes.items():
                if name in scores:
                    score = float(np.interp(time, self._outputs[name].times, scores[name]))
                    place = tuple((box / self._size).clip(0, 1).round(4).tolist())
                    id = self._owner(name, time, boxes).id
                    people.append(Face(id, place, round(score, 4), score >= self._spec.threshold))
            yield Answer(time, people)
        for name in [n for n, own in self._outputs.items() if own.times[-1] < until - _MEMORY]:
            for table in (self._outputs, self._owners, self._looks):
                table.pop(name, None)

    def _owner(self, name: str, time: float, boxes: dict[str, np.ndarray]) -> _Person:
        if name not in self._owners:
            look, box = self._looks.pop(name), boxes[name]
            present = {self._owners.get(other) for other in boxes}

            def likeness(person: _Person) -> float:
                back = time - person.seen < _SHORT_ABSENCE and geometry.iou(box, person.box) > 0.3
                return float(look @ person.look + _SAME_PLACE * back)

            best = max((p for p in self._people if p not in present), key=likeness, default=None)
            if best is None or likeness(best) < SAME_LOOK:
                self._people.sort(key=lambda person: person.seen)
                self._people[:-_MOST_PEOPLE] = []
                self._people.append(best := _Person(f"P{next(self._numbers)}", look))
            self._owners[name] = best
        person = self._owners[name]
        person.box, person.seen = boxes[name], time
        return person


def _boxes_at(time: float, tracks: list[Track]) -> dict[str, np.ndarray]:
    rows = ((track, np.flatnonzero(track.times == time)) for track in tracks)
    return {track.id: track.faces[row[0]] for track, row in rows if len(row)}
