"""Gathering the pipeline's events into one video's results."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from asdcli.core import spans
from asdcli.core.clock import Offsets, changes
from asdcli.core.records import ScoredTrack, Track, sigmoid
from asdcli.core.spans import Span
from asdcli.detection.events import (
    Appearance,
    Boxes,
    Event,
    Missing,
    Picture,
    Pose,
    Scores,
    Shot,
    Voice,
    VoiceSamples,
)
from asdcli.detection.together import Face, judge
from asdcli.detection.tracking.given import entity_of
from asdcli.models.speaker.network import probability
from asdcli.models.speaker.specs import Spec
from asdcli.models.speaker.synchrony import REACH, total_support
from asdcli.models.voice import SIZE
from asdcli.people.appearance import Kind
from asdcli.people.linking import link, unit
from asdcli.people.voices import Speaker, Voices
from asdcli.runtime.batching import Tensors

_LOGITS = {"talk", "own"}
_KEPT = _LOGITS | {"offset", "embedding"}
_STRONG = 4.0  # nats of evidence that lips and sound keep time, set on held-out people
_ENOUGH_TALK = 200  # frames of talking before a video can be called dubbed
_PAUSE = 0.25  # seconds of silence that still count as voice, as in training


@dataclass(frozen=True, slots=True, eq=False)
class Outputs:
    """A network's outputs for one whole track, at its own rate."""

    first: int
    times: np.ndarray
    values: dict[str, np.ndarray]

    def logits(self, times: np.ndarray, spec: Spec) -> Tensors:
        """At any times, averaged over a few frames."""
        width = spec.smoothing

        def smoothed(values: np.ndarray) -> torch.Tensor:
            means = np.convolve(np.pad(values, width // 2, "edge"), np.ones(width) / width, "valid")
            return torch.from_numpy(np.interp(times, self.times, means))

        return {name: smoothed(self.values[name]) for name in self.values.keys() & _LOGITS}


def judged(
    tracks: dict[str, Outputs], speech: np.ndarray, spec: Spec, ignore_sync: bool, offset: float
) -> dict[str, np.ndarray]:
    """Each track's logits of speaking, with the faces of each scene judged together."""
    edges, faces = spans.bridge(speech, _PAUSE).ravel(), []
    even = np.log(spec.threshold / (1 - spec.threshold))  # the logit of even odds
    for outputs in tracks.values():
        heard = outputs.times + offset + outputs.values.get("offset", 0) / spec.rate
        own = None if ignore_sync else outputs.values.get("own")
        voice = np.searchsorted(edges, heard) % 2
        faces.append(Face(outputs.first, outputs.values["talk"] - even, own, voice))
    logits = judge(faces, spec.rate)
    return {name: own + even for name, own in zip(tracks, logits, strict=True)}


class Results:
    """Only boxes and scores are kept, so it grows slowly with a video's length."""

    def __init__(self, spec: Spec, events: Iterable[Event]) -> None:
        self.spec = spec
        self.shots: list[float] = []
        self.frames, self.last_time = 0, 0.0
        self.poses: list[Pose] = []
        self._still: set[str] = set()  # tracks whose face never changed
        self._appearances: dict[Kind, dict[str, np.ndarray]] = {"look": {}, "face": {}}  # summed
        self._samples = [VoiceSamples(np.empty(0), np.empty((0, SIZE), np.float16))]
        self.missing: list[Span] = []
        self._voice: list[Span] = []
        self._support = np.zeros(2 * REACH + 1)  # for each offset that remains
        self._boxes: dict[str, list[np.ndarray]] = defaultdict(list)
        self._scores: dict[str, list[Scores]] = defaultdict(list)
        for event in events:
            self._add(event)
        self.voice = spans.union(self._voice)  # as the sound plays
        self.outputs = {name: self._joined(self._scores.pop(name)) for name in list(self._scores)}
        tables = {name: np.concatenate(self._boxes.pop(name)) for name in list(self._boxes)}
        self.tracks = [
            Track(name, table[:, 0], table[:, 1:5], table[:, 5:])
            for name, table in tables.items()
            if name in self.outputs
        ]

    def _add(self, event: Event) -> None:
        match event:
            case Shot(time):
                self.shots.append(time)
            case Boxes(times, tracks):
                self.frames, self.last_time = self.frames + len(times), float(times[-1])
                for track in tracks:
                    rows = np.column_stack([track.times, track.faces, track.bodies])
                    self._boxes[track.id].append(rows)
            case Scores(name, first, values):
                kept = {key: values[key].copy() for key in values.keys() & _KEPT}
                self._scores[name].append(Scores(name, first, kept))
                if "lags" in values:
                    self._support += total_support(values["lags"])
            case Pose():
                self.poses.append(event)
            case Appearance(entity, kind, vector):
                sums = self._appearances[kind]
                sums[entity] = sums.get(entity, 0) + vector
            case VoiceSamples():
                self._samples.append(event)
            case Picture(entity):
                self._still.add(entity)
            case Voice(span):
                self._voice.append(span)
            case Missing(span):
                self.missing.append(span)

    def _joined(self, pieces: list[Scores]) -> Outputs:
        values = {
            k: np.concatenate([piece.values[k] for piece in pieces]) for k in pieces[0].values
        }
        first = pieces[0].first
        return Outputs(first, (first + np.arange(len(values["talk"]))) / self.spec.rate, values)

    def logits(self, track_id: str, times: np.ndarray) -> Tensors:
        return self.outputs[track_id].logits(times, self.spec)

    def alone(self, track_id: str, times: np.ndarray, ignore_sync: bool = False) -> np.ndarray:
        """The network's own probability of speaking, which takes no other face into account."""
        return probability(self.logits(track_id, times), ignore_sync).numpy()

    def scored(self, together: bool, ignore_sync: bool, offset: float) -> list[ScoredTrack]:
        """`offset` is the one that was given by hand, if any."""
        if together:
            logits = judged(self.outputs, self.voice, self.spec, ignore_sync, offset)
            chances = [
                sigmoid(np.interp(track.times, self.outputs[track.id].times, logits[track.id]))
                for track in self.tracks
            ]
        else:
            chances = [self.alone(track.id, track.times, ignore_sync) for track in self.tracks]
        return [
            ScoredTrack(t.id, t.times, t.faces, t.bodies, scores, scores >= self.spec.threshold)
            for t, scores in zip(self.tracks, (c.astype(np.float32) for c in chances), strict=True)
        ]

    def offsets(self, tracks: list[ScoredTrack]) -> tuple[Offsets, float]:
        """The offsets that were followed, and the one that holds for most of the speech."""
        tables, spoken = defaultdict(list), [np.empty((0, 3))]
        for track in tracks:
            outputs = self.outputs[track.id]
            late = outputs.values.get("offset", 0 * outputs.times) / self.spec.rate
            tables[entity_of(track.id)].append(changes(outputs.times, late))
            scores = np.interp(outputs.times, track.times, track.scores)
            spoken.append(
                np.column_stack([outputs.times, late, scores])[scores >= self.spec.threshold]
            )
        times, late, scores = np.concatenate(spoken).T
        # The scene has its likeliest speaker's offset, and changes it halfway between turns.
        order = np.lexsort((-scores, times))
        order = order[np.diff(times[order], prepend=-1) > 0]
        times, late = times[order], late[order]
        starts = np.concatenate([[0], (times[:-1] + times[1:]) / 2])
        scene = changes(starts, late) if len(late) else np.zeros((1, 2))
        typical = float(np.sort(late)[len(late) // 2]) if len(late) else 0.0
        return Offsets(
            scene, {name: np.concatenate(rows) for name, rows in tables.items()}
        ), typical

    def speakers(
        self, tracks: list[ScoredTrack], offsets: Offsets, count: int | None
    ) -> list[Speaker]:
        """Who is who, from one track for each entity. `count` is how many are seen, if known."""
        times = np.concatenate([samples.times for samples in self._samples])
        vectors = np.concatenate([samples.vectors for samples in self._samples])
        speech = spans.intersect(offsets.seen(self.voice), [(self.shots[0], self.last_time)])
        voices = Voices(times - offsets.at(times), vectors, speech, tracks, self.spec.threshold)
        looks, faces = ({k: unit(v) for k, v in own.items()} for own in self._appearances.values())
        by_id, heard = {track.id: track for track in tracks}, voices.of_tracks()
        groups = link(tracks, looks, faces, heard)
        # A listener can keep very still, so one sign of life in any track counts for them all.
        still = self._still - {track.id for track in tracks if track.speaking.any()}
        pictures = [[by_id[id] for id in own] for own in groups if still.issuperset(own)]
        groups = [own for own in groups if not still.issuperset(own)]
        if count:
            alive = {id for own in groups for id in own}
            groups = link([t for t in tracks if t.id in alive], looks, faces, heard, count)
        found = voices.speakers([[by_id[id] for id in own] for own in groups])
        return found + [Speaker(own, np.empty((0, 3)), picture=True) for own in pictures]

    def remaining_offset(self) -> float | None:
        """The seconds by which the sound is late still, if lips and sound clearly keep time."""
        best = int(self._support.argmax())
        return (best - REACH) / self.spec.rate if self._support[best] >= _STRONG else None

    def looks_dubbed(self) -> bool:
        listened = [o.values["talk"] for o in self.outputs.values() if "own" in o.values]
        talk = sum(int((logits > 0).sum()) for logits in listened)
        return talk >= _ENOUGH_TALK and self.remaining_offset() is None
