"""From turns to a plan: the views, and the crop in each."""

import math
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import InputError, UsageError
from asdcli.core.geometry import areas, centres, iou, sizes
from asdcli.core.records import VideoInfo, interpolate
from asdcli.core.spans import Span
from asdcli.media.video import read_frames
from asdcli.outputs.editing.directing import FLICKER, direct
from asdcli.outputs.editing.framing import frame_faces, largest_crop
from asdcli.outputs.editing.options import MIN_HOLD, parse_aspect
from asdcli.outputs.editing.plan import Pane, View, read_plan, unframed
from asdcli.outputs.editing.tiles import find_tile
from asdcli.runs.outputs import is_edited
from asdcli.runs.run import Run
from asdcli.turns.timeline import Tier, Timeline

_SAME_PLACE = 0.5  # overlap of two boxes


@dataclass(frozen=True, slots=True)
class Plan:
    path: Path  # where it is kept
    edited: bool  # read from there, because the user changed it
    views: list[View]


class _Seen(NamedTuple):
    times: np.ndarray
    boxes: np.ndarray


class Faces:
    """Each person's face boxes, by id or name."""

    def __init__(self, timeline: Timeline) -> None:
        self._rows, self._run = {}, timeline.run
        self._tiles = defaultdict[str, list[tuple[np.ndarray, np.ndarray]]](list)
        self._ids = [tier.id for tier in timeline.people]
        for person in (
            tier.person for tier in timeline.tiers if tier.person and tier.person.tracks
        ):
            times = np.concatenate([track.times for track in person.tracks])
            faces = np.concatenate([track.faces for track in person.tracks])
            order = np.argsort(times, kind="stable")
            self._rows[person.id] = self._rows[person.name] = times[order], faces[order]

    def during(self, who: str, span: Span) -> _Seen:
        times, faces = self._rows.get(who) or (np.empty(0), np.empty((0, 4)))
        rows = slice(*np.searchsorted(times, np.subtract(span, 1e-4)))
        return _Seen(times[rows], faces[rows])

    def at(self, time: float) -> dict[str, np.ndarray]:
        """By id, the faces in view."""
        found = {id: self.during(id, (time - 0.001, time + 0.1)).boxes for id in self._ids}
        return {id: boxes[0] for id, boxes in found.items() if len(boxes)}

    def tile(self, who: str, time: float) -> np.ndarray:
        """The part of the picture that is this person's own, on even pixels."""
        face, made = self.during(who, (time, time + 1)).boxes[0], self._run.manifest
        others = np.array([box for box in self.at(time).values() if (box != face).any()])
        whole = np.array([0, 0, made.width, made.height])
        if not len(others):
            return whole
        # Seeking is slow, and faces in the same places mean the same layout.
        layout = np.vstack([face, others])
        for known, tile in self._tiles[who]:
            if known.shape == layout.shape and iou(known, layout).min() > _SAME_PLACE:
                return tile
        with closing(read_frames(self._info, max(time - 0.001, 0))) as frames:
            tile = find_tile(frame.y, face, others) if (frame := next(frames, None)) else whole
        self._tiles[who].append((layout, tile := (tile + np.array([1, 1, 0, 0])) // 2 * 2))
        return tile

    @cached_property
    def _info(self) -> VideoInfo:
        return self._run.video()

    def of(self, tiers: list[Tier], span: Span) -> dict[Tier, _Seen]:
        """Of those who are seen at all during the span."""
        found = {tier: self.during(tier.id, span) for tier in tiers}
        return {tier: seen for tier, seen in found.items() if len(seen.times)}


def plan_path(run: Run, aspect: str) -> Path:
    return run.folder / "reframe-{}x{}.json".format(*parse_aspect(aspect))


def find_plan(timeline: Timeline, aspect: str, min_hold: float = MIN_HOLD) -> Plan:
    """The user's plan if they have edited one, and otherwise a new one. Writes nothing."""
    if not 0 < min_hold < math.inf:
        raise UsageError("--min-hold must be more than zero seconds.")
    run, path = timeline.run, plan_path(timeline.run, aspect)
    frame, (across, down) = (run.manifest.width, run.manifest.height), parse_aspect(aspect)
    size = largest_crop(frame, across / down)
    edited, faces = is_edited(run, path), Faces(timeline)
    views = read_plan(path, frame) if edited else _choose_views(timeline, faces, size, min_hold)

    def framed(pane: Pane, view: View, shape: np.ndarray) -> Pane:
        if len(pane.keys):
            return pane
        if not pane.people:
            return replace(pane, keys=np.array([[view.start, 0, 0, *frame]]))
        found = [faces.during(name, (view.start, view.end)) for name in pane.people]
        for name, (times, _) in zip(pane.people, found, strict=True):
            if not len(times):
                raise InputError(
                    f"{path}: {name} is not seen in the view at {view.start} s. "
                    "Name someone who is (asd people lists them), or give the pane keys."
                )
        times, boxes = _joined(found)
        middle = float(times[len(times) // 2])
        tile = faces.tile(pane.people[0], middle) if len(found) == 1 else np.array([0, 0, *frame])
        corner, (width, height) = np.tile(tile[:2], 2), sizes(tile).tolist()
        keys = frame_faces(times, boxes - corner, (width, height), shape, len(view.panes) > 1)
        return replace(pane, keys=keys + np.append(0, corner))

    for view in views:
        shapes = pane_sizes(size, len(view.panes))
        view.panes[:] = [framed(p, view, s) for p, s in zip(view.panes, shapes, strict=True)]
    return Plan(path, edited, views)


def split_axis(size: np.ndarray) -> int:
    """0 for panes side by side, 1 for one above the other."""
    return int(size[1] > size[0])


def pane_sizes(size: np.ndarray, count: int) -> list[np.ndarray]:
    if count == 1:
        return [size]
    axis, first, second = split_axis(size), size.copy(), size.copy()
    first[axis] = size[axis] // 4 * 2
    second[axis] -= first[axis]
    return [first, second]


def _shots(run: Run) -> list[Span]:
    start, end = run.manifest.span
    cuts = sorted({time for time in run.manifest.shots if start + 1e-3 < time < end})
    return list(pairwise([start, *cuts, end]))


def _choose_views(
    timeline: Timeline, faces: Faces, size: np.ndarray, min_hold: float
) -> list[View]:
    everyone = timeline.people
    all_shots = _shots(timeline.run)
    present = [spans.touch(spans.as_array(all_shots), tier.visible) for tier in everyone]
    # While someone speaks from out of view, the whole scene is better than a listener.
    unseen = spans.union(*(spans.subtract(tier.turns, tier.visible) for tier in timeline.tiers))
    unseen, views = spans.bridge(unseen, FLICKER), []
    for number, shot in enumerate(all_shots):
        here = [tier for tier, seen in zip(everyone, present, strict=True) if seen[number]]
        found = faces.of(here, shot)
        people = sorted(found, key=lambda tier: -areas(found[tier].boxes).mean())
        starts, shown = zip(*direct(people, shot, min_hold, unseen), strict=True)
        for (start, end), tiers in zip(pairwise([*starts, shot[1]]), shown, strict=True):
            span = _milliseconds(start), _milliseconds(end)
            if span[0] < span[1]:
                views.append(View(*span, _panes(tiers, faces, span, size)))
    return views


def _panes(tiers: list[Tier], faces: Faces, span: Span, size: np.ndarray) -> list[Pane]:
    found = faces.of(tiers, span)
    left_to_right = sorted(found, key=lambda tier: centres(found[tier].boxes)[:, 0].mean())
    ids = [tier.id for tier in left_to_right]
    if len(ids) < 2 or (sizes(_joined(list(found.values())).boxes) < 0.75 * size).all():
        return [unframed(ids)]  # two who sit close share one crop
    return [unframed([id]) for id in ids]


def _joined(found: list[_Seen]) -> _Seen:
    """One box around everyone's faces, at the first person's times."""
    times = found[0].times
    boxes = np.stack([found[0].boxes, *(interpolate(times, *own) for own in found[1:])])
    return _Seen(times, np.hstack([boxes[..., :2].min(0), boxes[..., 2:].max(0)]))


def _milliseconds(time: float) -> float:
    """Rounded down, so that a shot's first frame falls in the shot's first view."""
    return math.floor(time * 1000 + 1e-2) / 1000
