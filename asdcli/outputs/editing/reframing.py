"""Rendering a video that follows the speaker."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asdcli.core.errors import UsageError
from asdcli.core.files import AnyPath
from asdcli.core.geometry import centres, intersection, sizes
from asdcli.core.records import Progress
from asdcli.media.encoder import VideoWriter
from asdcli.media.frame import Frame
from asdcli.media.video import read_frames
from asdcli.outputs.editing.cropping import crop
from asdcli.outputs.editing.framing import largest_crop
from asdcli.outputs.editing.options import ASPECT, MIN_HOLD, check_side, parse_aspect
from asdcli.outputs.editing.plan import View, plan_text
from asdcli.outputs.editing.planning import Faces, Plan, find_plan, pane_sizes, split_axis
from asdcli.outputs.overlay.canvas import Canvas
from asdcli.outputs.overlay.subtitles import Subtitles
from asdcli.runs.outputs import run_output
from asdcli.runs.run import Run, find_run
from asdcli.turns.options import TURNS, TurnOptions
from asdcli.turns.timeline import Timeline, load_timeline


@dataclass(frozen=True, slots=True)
class Reframed:
    plan: Plan
    video: Path | None  # None with `plan_only`


def reframe(
    run: Run | AnyPath | None = None,
    *,
    aspect: str = ASPECT,
    output: AnyPath | None = None,
    height: int | None = None,
    min_hold: float = MIN_HOLD,
    plan_only: bool = False,
    subtitles: bool = False,
    threshold: float | None = TURNS.threshold,
    hysteresis: float = TURNS.hysteresis,
    min_turn: float = TURNS.min_turn,
    min_pause: float = TURNS.min_pause,
    turns: TurnOptions | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Reframed:
    """Write a plan in the run folder and render it. A plan that the user edited is used as it is.

    Without `height`, the picture is the largest of that shape that the source holds.
    """
    turns = TurnOptions(threshold, hysteresis, min_turn, min_pause).unless(turns)
    across, down = parse_aspect(aspect)
    check_side("--height", height)
    if output is not None and Path(output).suffix.lower() not in (".mp4", ".m4v", ".mov"):
        raise UsageError(f"{output} would hold MP4 video. Give --output a name that ends in .mp4.")
    run = find_run(run)
    timeline = load_timeline(run, turns)
    words = Subtitles(timeline) if subtitles else None
    plan = find_plan(timeline, aspect, min_hold)
    if not plan.edited:
        with run_output(run, plan.path) as scratch:
            scratch.write_text(plan_text(plan.views), encoding="utf-8")
    if plan_only:
        return Reframed(plan, None)
    size = largest_crop((run.manifest.width, run.manifest.height), across / down)
    if height:
        size = np.array([round(height * across / down / 2) * 2, height])
    path = plan.path.with_suffix(".mp4") if output is None else Path(output)
    with run_output(run, path, force) as scratch:
        _render(timeline, plan.views, size, words, scratch, progress)
    return Reframed(plan, path)


def _render(
    timeline: Timeline,
    views: list[View],
    size: np.ndarray,
    words: Subtitles | None,
    path: Path,
    progress: Progress | None,
) -> None:
    run, faces = timeline.run, Faces(timeline) if words else None
    info, starts = run.video(), [view.start for view in views]
    start, end = starts[0], views[-1].end
    shape = int(size[0]), int(size[1])
    with (
        VideoWriter(path, info, shape, run.sound(), start) as writer,
        closing(read_frames(info, start, end)) as frames,
    ):
        for frame in frames:
            view = views[max(bisect_right(starts, frame.time + 1e-4) - 1, 0)]
            planes = _compose(frame, view, size)
            if words and faces:
                y, u, v = planes
                canvas = Canvas(Frame(frame.time, y, u, v, *shape, frame.matrix), shape)
                shown = _placed(list(faces.at(frame.time).values()), view, frame.time, size)
                rects = [rect for box in shown if (rect := canvas.place(box))]
                words.draw(canvas, frame.time, rects, round(0.94 * shape[1]))
                planes = canvas.planes
            writer.write(frame.time, *planes)
            if progress:
                progress((frame.time - start) * info.fps, (end - start) * info.fps)


def _placed(
    faces: list[np.ndarray], view: View, time: float, size: np.ndarray
) -> Iterator[np.ndarray]:
    """Where faces of the source lie in the new picture."""
    corner, axis = np.zeros(2), split_axis(size)
    for pane, shape in zip(view.panes, pane_sizes(size, len(view.panes)), strict=True):
        box = pane.box(time)
        scale = (shape / sizes(box)).min()
        shift = np.tile(corner + shape / 2 - scale * centres(box), 2)
        yield from (scale * face + shift for face in faces if intersection(face, box))
        corner[axis] += shape[axis]


def _compose(frame: Frame, view: View, size: np.ndarray) -> list[np.ndarray]:
    panes = zip(view.panes, pane_sizes(size, len(view.panes)), strict=True)
    parts = [crop(frame, pane.box(frame.time), *shape.tolist()) for pane, shape in panes]
    if len(parts) == 1:
        return parts[0]
    return [np.concatenate(planes, 1 - split_axis(size)) for planes in zip(*parts, strict=True)]
