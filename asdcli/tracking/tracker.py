"""Finding people: scan the whole picture rarely, and follow known faces in between.

Each block is held back until the next has been tracked. That lets a face found by a scan be
followed backward to where it appeared, and a miss be bridged, within one decoding pass.
"""

from collections.abc import Generator, Iterable
from itertools import count

import numpy as np

from asdcli import geometry
from asdcli.errors import InputError
from asdcli.limits import MAX_FACES
from asdcli.media.frame import Frame
from asdcli.people.network import Embedder
from asdcli.records import Track, VideoInfo
from asdcli.tracking.blocks import Block, Scene
from asdcli.tracking.faces import FaceFinder, Where
from asdcli.tracking.occupants import Portrait
from asdcli.tracking.scans import ScanPlan
from asdcli.tracking.trail import Place, Trail, step

_STEP = 0.2  # seconds between the frames on which faces are followed
_BRIDGE = 1.0  # seconds for which a lost person keeps their track
_BOX_SLACK = 0.7  # detectors' boxes are this inexact, so narrower ones than --min-face still count
_ALIKE = 40  # colour difference under which a face found again is the same one


def default_min_face(info: VideoInfo) -> float:
    return max(min(info.width, info.height) * 30 / 720, 15)


class Tracker:
    def __init__(
        self, info: VideoInfo, finder: FaceFinder, embed: Embedder, min_face: float | None = None
    ) -> None:
        self._info, self._finder, self._embed = info, finder, embed
        self._min_face = min_face or default_min_face(info)
        self._numbers = count()
        self._trails: list[Trail] = []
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
                held, earlier, self._trails, self._plan = None, np.empty(0), [], ScanPlan()

    def _track(self, block: Block) -> None:
        # Short shots get more looks, so that their people can be confirmed at all.
        length = block.times[-1] - block.times[0]
        spacing = min(_STEP, length / 4) if block.opens_shot else _STEP
        keys = _spaced(block.frames[::-1], spacing)[::-1]
        if block.opens_shot and keys[0] is not block.frames[0]:
            keys.insert(0, block.frames[0])
        for frame in keys:
            active = [t for t in self._open() if frame.time - t.last.frame.time <= _BRIDGE]
            following = [trail for trail in active if not trail.lost]
            step(active, frame, self._finder)
            for trail in following:
                if trail.lost and trail.is_person(self._finder):
                    self._creep(trail, frame.time)
            if (frame is keys[0] and block.opens_shot) or frame is keys[-1]:
                known = np.array(
                    [t.last.box for t in active if not (t.lost or t.last.hidden)]
                ).reshape(-1, 4)
                urgent = block.closes_shot or any(t.lost or t.last.hidden for t in active)
                if where := self._plan.due(frame, known, urgent):
                    self._scan(frame, where)
        for trail in self._open():
            if change := trail.occupant.change(self._embed):
                self._part(trail, *change)

    def _open(self) -> list[Trail]:
        return [trail for trail in self._trails if not trail.replaced]

    def _part(self, trail: Trail, old: Portrait, new: Portrait) -> None:
        """End a trail where another person took its place, and let it go on as theirs."""
        time = (old.time + new.time) / 2
        if new.time - old.time < 2 * _STEP:  # else the face was lost in between
            time = new.time
            for frame in (f for f in self._frames if old.time < f.time < new.time):
                if frame.time > time or new.likeness(frame) > old.likeness(frame):
                    time = min(time, frame.time)
                trail.boxes[frame.time] = new.face if frame.time >= time else old.face
        earlier = trail.part(time)
        self._trails += [earlier] if earlier.boxes else []
        trail.id = trail.id and str(next(self._numbers))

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
            owner = self._trail_at(place) or self._strayed_from(place)
            if owner is None:
                self._adopt(place)
            elif owner.last.hidden:
                owner.add(place)

    def _trail_at(self, place: Place) -> Trail | None:
        for trail in self._trails:
            if min(trail.boxes) <= place.frame.time <= max(trail.boxes):
                box = _track_of(trail).at(np.array([place.frame.time])).faces[0]
                smaller = min(geometry.areas(box), geometry.areas(place.box))
                if geometry.intersection(box, place.box) > 0.5 * smaller:
                    return trail
        return None

    def _strayed_from(self, place: Place) -> Trail | None:
        """A person followed without their face, whose box has slid a little off it."""
        for trail in self._open():
            last = trail.last
            near = geometry.iou(*geometry.squares(np.array([last.box, place.box]), 1.5)) > 0.1
            if (
                last.hidden
                and last.frame is place.frame
                and near
                and trail.unlikeness(place) < _ALIKE
            ):
                return trail
        return None

    def _adopt(self, place: Place) -> None:
        """Follow a new face back to where it appeared; it may continue a lost trail."""
        past = Trail(place)
        earlier = [frame for frame in self._frames[::-1] if frame.time <= place.frame.time]
        for frame in _spaced(earlier, _STEP / 2)[1:]:
            taken = self._trail_at(Place(frame, past.expected(frame.time)))
            if not taken:
                step([past], frame, self._finder)
            if taken or past.lost:
                self._creep(past, frame.time)
                break
        trail = self._lost_trail(past.last, place)
        if trail is None:
            trail = Trail(place)
            trail.origin = past.last.frame.time
            self._trails.append(trail)
        trail.boxes |= past.boxes
        trail.scores |= past.scores
        trail.add(place)
        trail.velocity = past.velocity

    def _lost_trail(self, start: Place, found: Place) -> Trail | None:
        """The lost person whose path leads to `start`, and who looks like `found`."""
        best, least = None, float(_ALIKE)
        for trail in self._open():
            gap = start.frame.time - trail.last.frame.time
            if not trail.lost or not -_STEP <= gap <= _BRIDGE:
                continue
            places = np.array([trail.last.box, trail.expected(start.frame.time)])
            distance = np.hypot(*(geometry.centres(places) - geometry.centres(start.box)).T).min()
            side = geometry.sizes(start.box).max()
            if distance < side and 0.6 < geometry.sizes(trail.last.box).max() / side < 1.6:
                unlike = trail.unlikeness(found)
                if unlike < least:
                    best, least = trail, unlike
        return best

    def _creep(self, trail: Trail, lost_at: float) -> None:
        """Go frame by frame toward where a trail was lost, to find its exact end."""
        low, high = sorted((trail.last.frame.time, lost_at))
        between = [frame for frame in self._frames if low < frame.time < high]
        for frame in between if lost_at == high else between[::-1]:
            if self._trail_at(Place(frame, trail.expected(frame.time))):
                break
            step([trail], frame, self._finder)
            if trail.lost:
                break
        trail.lost = True

    def _release(self, block: Block, earlier: np.ndarray, later: np.ndarray) -> Scene:
        times = np.concatenate([earlier, block.times, later])
        people = [
            trail
            for trail in self._trails
            if trail.is_person(self._finder, len(self._frames))
            and min(trail.boxes) < block.end
            and max(trail.boxes) >= block.start
        ]
        tracks = []
        for trail in sorted(people, key=lambda t: (min(t.boxes), t.boxes[min(t.boxes)][0])):
            trail.id = trail.id or str(next(self._numbers))
            track = _track_of(trail)
            tracks.append(track.at(times[(times >= track.times[0]) & (times <= track.times[-1])]))
        # Whoever is not seen after this block by now has a gap here, so their track ends.
        self._trails = [trail for trail in self._trails if max(trail.boxes) >= block.end]
        for trail in self._trails:
            oldest = max((t for t in trail.boxes if t <= block.start), default=block.start)
            trail.boxes = {t: box for t, box in trail.boxes.items() if t >= oldest}
            trail.scores = {t: score for t, score in trail.scores.items() if t >= block.start}
        return Scene(block, tracks)


def _track_of(trail: Trail) -> Track:
    times = sorted(trail.boxes)
    boxes = np.array([trail.boxes[time] for time in times])
    return Track.of_faces(trail.id or "", np.array(times), boxes)


def _spaced(frames: list[Frame], spacing: float) -> list[Frame]:
    """The first frame, and later ones at least `spacing` seconds apart."""
    chosen = frames[:1]
    for frame in frames[1:]:
        if abs(frame.time - chosen[-1].time) >= spacing - 1e-3:
            chosen.append(frame)
    return chosen
