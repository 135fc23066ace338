"""Finding people: scan the whole picture rarely, and follow known faces in between.

Each block is held back until the next has been tracked. That lets a face found by a scan be
followed backward to where it appeared, and a miss be bridged, within one decoding pass.
"""

from collections.abc import Generator, Iterable
from itertools import count

import numpy as np

from asdcli.core import geometry
from asdcli.core.errors import InputError
from asdcli.core.limits import MAX_FACES
from asdcli.core.records import Track, VideoInfo
from asdcli.detection.tracking.blocks import Block, Scene
from asdcli.detection.tracking.followed import FollowedFace, Place, step
from asdcli.detection.tracking.occupants import Portrait
from asdcli.detection.tracking.scans import ScanPlan
from asdcli.media.frame import Frame
from asdcli.models.appearance import AppearanceNetwork
from asdcli.models.faces.finder import FaceFinder, Where

_STEP = 0.2  # seconds between the frames on which faces are followed
_BRIDGE = 1.0  # seconds for which a lost person keeps their track
_BOX_SLACK = 0.7  # detectors' boxes are this inexact, so narrower ones than --min-face still count
_ALIKE = 40  # colour difference under which a face found again is the same one


def default_min_face(info: VideoInfo) -> float:
    return max(min(info.width, info.height) * 30 / 720, 15)


class Tracker:
    def __init__(
        self,
        info: VideoInfo,
        finder: FaceFinder,
        embed: AppearanceNetwork,
        min_face: float | None = None,
    ) -> None:
        self._info, self._finder, self._embed = info, finder, embed
        self._min_face = min_face or default_min_face(info)
        self._numbers = count()
        self._followed: list[FollowedFace] = []
        self._frames: list[Frame] = []  # of the blocks not yet released
        self._plan = ScanPlan()

    def scenes(self, blocks: Iterable[Block]) -> Generator[Scene]:
        """Tracks are numbered in order of appearance and then from left to right."""
        held: Block | None = None
        earlier = np.empty(0)
        for block in blocks:
            self._frames = [*(held.frames if held else ()), *block.frames]
            self._track(block)
            if held:
                yield self._release(held, earlier, block.times)
                earlier = held.times
            held = block
            if block.closes_shot:
                yield self._release(block, earlier, np.empty(0))
                held, earlier, self._followed, self._plan = None, np.empty(0), [], ScanPlan()

    def _track(self, block: Block) -> None:
        # Short shots get more looks, so that their people can be confirmed at all.
        length = block.times[-1] - block.times[0]
        spacing = min(_STEP, length / 4) if block.opens_shot else _STEP
        keys = _spaced(block.frames[::-1], spacing)[::-1]
        if block.opens_shot and keys[0] is not block.frames[0]:
            keys.insert(0, block.frames[0])
        for frame in keys:
            active = [t for t in self._open() if frame.time - t.last.frame.time <= _BRIDGE]
            following = [person for person in active if not person.lost]
            step(active, frame, self._finder)
            for person in following:
                if person.lost and person.is_person(self._finder):
                    self._creep(person, frame.time)
            if (frame is keys[0] and block.opens_shot) or frame is keys[-1]:
                known = np.array(
                    [t.last.box for t in active if not (t.lost or t.last.hidden)]
                ).reshape(-1, 4)
                urgent = block.closes_shot or any(t.lost or t.last.hidden for t in active)
                if where := self._plan.due(frame, known, urgent):
                    self._scan(frame, where)
        for person in self._open():
            if change := person.occupant.change(self._embed):
                self._part(person, *change)

    def _open(self) -> list[FollowedFace]:
        return [person for person in self._followed if not person.replaced]

    def _part(self, person: FollowedFace, old: Portrait, new: Portrait) -> None:
        """End a person where another person took its place, and let it go on as theirs."""
        time = (old.time + new.time) / 2
        if new.time - old.time < 2 * _STEP:  # else the face was lost in between
            time = new.time
            for frame in (f for f in self._frames if old.time < f.time < new.time):
                if frame.time > time or new.likeness(frame) > old.likeness(frame):
                    time = min(time, frame.time)
                person.boxes[frame.time] = new.face if frame.time >= time else old.face
        earlier = person.part(time)
        self._followed += [earlier] if earlier.boxes else []
        person.id = person.id and str(next(self._numbers))

    def _scan(self, frame: Frame, where: Where) -> None:
        faces = self._finder.scan(frame, self._min_face, where)
        faces = faces.select(geometry.sizes(faces.boxes)[:, 0] >= _BOX_SLACK * self._min_face)
        if len(faces.boxes) > MAX_FACES:
            raise InputError(
                f"{self._info.path} shows {len(faces.boxes)} faces at {frame.time:.1f} s, over the "
                f"limit of {MAX_FACES}. Raise --min-face, or crop the video."
            )
        for box, score in zip(faces.boxes, faces.scores, strict=True):
            place = Place(frame, box, score)
            owner = self._person_at(place) or self._strayed_from(place)
            if owner is None:
                self._adopt(place)
            elif owner.last.hidden:
                owner.add(place)

    def _person_at(self, place: Place) -> FollowedFace | None:
        for person in self._followed:
            if min(person.boxes) <= place.frame.time <= max(person.boxes):
                box = _track_of(person).at(np.array([place.frame.time])).faces[0]
                smaller = min(geometry.areas(box), geometry.areas(place.box))
                if geometry.intersection(box, place.box) > 0.5 * smaller:
                    return person
        return None

    def _strayed_from(self, place: Place) -> FollowedFace | None:
        """A person followed without their face, whose box has slid a little off it."""
        for person in self._open():
            last = person.last
            near = geometry.iou(*geometry.squares(np.array([last.box, place.box]), 1.5)) > 0.1
            if (
                last.hidden
                and last.frame is place.frame
                and near
                and person.unlikeness(place) < _ALIKE
            ):
                return person
        return None

    def _adopt(self, place: Place) -> None:
        """Follow a new face back to where it appeared; it may continue a lost person."""
        past = FollowedFace(place)
        earlier = [frame for frame in self._frames[::-1] if frame.time <= place.frame.time]
        for frame in _spaced(earlier, _STEP / 2)[1:]:
            taken = self._person_at(Place(frame, past.expected(frame.time)))
            if not taken:
                step([past], frame, self._finder)
            if taken or past.lost:
                self._creep(past, frame.time)
                break
        person = self._lost_person(past.last, place)
        if person is None:
            person = FollowedFace(place)
            person.origin = past.last.frame.time
            self._followed.append(person)
        person.boxes |= past.boxes
        person.scores |= past.scores
        person.add(place)
        person.velocity = past.velocity

    def _lost_person(self, start: Place, found: Place) -> FollowedFace | None:
        """The lost person whose path leads to `start`, and who looks like `found`."""
        best, least = None, float(_ALIKE)
        for person in self._open():
            gap = start.frame.time - person.last.frame.time
            if not person.lost or not -_STEP <= gap <= _BRIDGE:
                continue
            places = np.array([person.last.box, person.expected(start.frame.time)])
            distance = np.hypot(*(geometry.centres(places) - geometry.centres(start.box)).T).min()
            side = geometry.sizes(start.box).max()
            if distance < side and 0.6 < geometry.sizes(person.last.box).max() / side < 1.6:
                unlike = person.unlikeness(found)
                if unlike < least:
                    best, least = person, unlike
        return best

    def _creep(self, person: FollowedFace, lost_at: float) -> None:
        """Go frame by frame toward where a person was lost, to find its exact end."""
        low, high = sorted((person.last.frame.time, lost_at))
        between = [frame for frame in self._frames if low < frame.time < high]
        for frame in between if lost_at == high else between[::-1]:
            if self._person_at(Place(frame, person.expected(frame.time))):
                break
            step([person], frame, self._finder)
            if person.lost:
                break
        person.lost = True

    def _release(self, block: Block, earlier: np.ndarray, later: np.ndarray) -> Scene:
        times = np.concatenate([earlier, block.times, later])
        people = [
            person
            for person in self._followed
            if person.is_person(self._finder, len(self._frames))
            and min(person.boxes) < block.end
            and max(person.boxes) >= block.start
        ]
        tracks = []
        for person in sorted(people, key=lambda t: (min(t.boxes), t.boxes[min(t.boxes)][0])):
            person.id = person.id or str(next(self._numbers))
            track = _track_of(person)
            tracks.append(track.at(times[(times >= track.times[0]) & (times <= track.times[-1])]))
        # Whoever is not seen after this block by now has a gap here, so their track ends.
        self._followed = [person for person in self._followed if max(person.boxes) >= block.end]
        for person in self._followed:
            oldest = max((t for t in person.boxes if t <= block.start), default=block.start)
            person.boxes = {t: box for t, box in person.boxes.items() if t >= oldest}
            person.scores = {t: score for t, score in person.scores.items() if t >= block.start}
        return Scene(block, tracks)


def _track_of(person: FollowedFace) -> Track:
    times = sorted(person.boxes)
    boxes = np.array([person.boxes[time] for time in times])
    return Track.of_faces(person.id or "", np.array(times), boxes)


def _spaced(frames: list[Frame], spacing: float) -> list[Frame]:
    """The first frame, and later ones at least `spacing` seconds apart."""
    chosen = frames[:1]
    for frame in frames[1:]:
        if abs(frame.time - chosen[-1].time) >= spacing - 1e-3:
            chosen.append(frame)
    return chosen
