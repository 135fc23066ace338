"""Full-size heatmap pictures for chosen times, with their maps as arrays."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from asdcli.core.errors import InputError, UsageError
from asdcli.core.files import check_replaceable
from asdcli.core.records import Progress
from asdcli.detection.inspector import Inspector
from asdcli.media.frame import Frame
from asdcli.media.video import read_frames
from asdcli.outputs.overlay.canvas import Canvas
from asdcli.outputs.overlay.heat import HEATMAPS, Heat, Sample, models_offering, steady
from asdcli.people import load_people
from asdcli.runs.outputs import run_output
from asdcli.runs.run import Run

_FILES = ("se.png", "evidence.png", "maps.npz")


def write_stills(
    run: Run,
    folder: Path,
    times: Sequence[float],
    device: str,
    force: bool,
    progress: Progress | None,
) -> None:
    """Without `times`, the moment at which each person most surely speaks."""
    info, (start, end) = run.video(), run.manifest.span
    if outside := [time for time in times if not start <= time < end]:
        raise UsageError(f"--at {outside[0]:g} is outside the run, from {start:g} to {end:g} s.")
    if not (times := times or list(_surest_moments(run))):
        raise InputError(f"Nobody is seen to speak in {run.folder}. Choose times with --at.")
    paths = {time: [folder / f"{time:08.2f}-{name}" for name in _FILES] for time in sorted(times)}
    for path in (path for own in paths.values() for path in own):
        check_replaceable(path, partial(run.wrote, path), force)
    if HEATMAPS["face"] not in (inspector := Inspector(run, device)).offers:
        raise InputError(
            f"{run.manifest.model} has no heatmaps. "
            f"Detect again with {models_offering(HEATMAPS['face'])}."
        )
    for done, (time, (*pictures, arrays)) in enumerate(paths.items(), 1):
        with closing(read_frames(info, max(time - 0.99 / info.fps, 0))) as frames:
            if (frame := next(frames, None)) is None:
                raise InputError(f"{info.path} has no frame at {time:g} s. Choose another --at.")
        samples, raw = _samples(inspector, frame.time)
        plain = [
            replace(s, maps={k: v for k, v in s.maps.items() if k != "evidence"}) for s in samples
        ]
        for path, shown in zip(pictures, (plain, samples), strict=True):
            with run_output(run, path, force) as scratch:
                scratch.write_bytes(_picture(frame, shown))
        with run_output(run, arrays, force) as scratch:
            np.savez_compressed(scratch, allow_pickle=False, **raw)
        if progress:
            progress(done, len(paths))


def _surest_moments(run: Run) -> Iterator[float]:
    for person in load_people(run):
        if spoken := [track for track in person.tracks if track.speaking.any()]:
            best = max(spoken, key=lambda track: track.scores.max())
            yield float(best.times[(best.scores * best.speaking).argmax()])


def _samples(inspector: Inspector, time: float) -> tuple[list[Sample], dict[str, np.ndarray]]:
    """Each track's sample at a time, and the model's own values there, by track and name."""
    pieces = list(inspector.explanations(ablations=False, evidence=True, around=time))
    nearest, raw = dict[str, Sample](), {"time": np.array(time)}
    for piece, samples in zip(pieces, steady(pieces), strict=True):
        sample = samples[row := int(np.abs(piece.times - time).argmin())]
        id = sample.track
        if abs(sample.time - time) < (abs(nearest[id].time - time) if id in nearest else 0.06):
            nearest[id] = sample
            raw |= {f"{id}/{name}": values[row] for name, values in piece.values.items()}
            raw |= {f"{id}/{name}_box": boxes[row] for name, boxes in piece.regions.items()}
    return list(nearest.values()), raw


def _picture(frame: Frame, samples: list[Sample]) -> bytes:
    size = frame.width // 2 * 2, frame.height // 2 * 2
    Heat().draw(canvas := Canvas(frame, size), samples)
    y, u, v = canvas.planes
    rgb = Frame(frame.time, y, u, v, *size, frame.matrix).whole_rgb(*size)
    return cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()
