"""Writing single-speaker clips and their manifest."""

import os
import re
import tempfile
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from asdcli.editing.choosing import Take, choose_takes
from asdcli.editing.cropping import crop
from asdcli.editing.options import ClipOptions
from asdcli.errors import InputError, UsageError
from asdcli.files import cannot_write, sha256
from asdcli.formats.spreadsheets import as_text, write_csv
from asdcli.geometry import around, centres, sizes, squares
from asdcli.media.encoder import VideoWriter
from asdcli.media.video import read_frames
from asdcli.records import Progress, SoundSource, VideoInfo, interpolate
from asdcli.runs import Run, find_run
from asdcli.turn_options import TURNS, TurnOptions
from asdcli.turns.timeline import load_timeline

MANIFEST, CHECKSUMS = "manifest.csv", "SHA256SUMS"
COLUMNS = (
    *("file", "source", "person", "name", "track", "start", "end", "frames"),
    *("face_width", "confidence", "sync"),
)

_FACE_SCALE = 1.7  # room for the hair and the open jaw
_STEADY = 0.5  # seconds over which the crop's path is averaged


@dataclass(frozen=True, slots=True)
class Clipped:
    manifest: Path
    files: list[Path]
    refused: Counter[str]  # by the option that turned them away
    replaced: int  # how many clips the folder held before


def clips(
    run: Run | str | os.PathLike[str] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    turns: TurnOptions = TURNS,
    progress: Progress | None = None,
    **options: Any,
) -> Clipped:
    """Fill a folder, replacing its earlier clips. `options` are those of `ClipOptions`."""
    settings, run = ClipOptions(**options), find_run(run)
    folder = run.folder / "clips" if output is None else Path(output)
    takes, refused = choose_takes(load_timeline(run, turns), settings)
    if settings.crop == "body" and any(np.isnan(take.track.bodies).any() for take in takes):
        raise InputError(f"{run.folder} lacks some body boxes. Use --crop face, or detect again.")
    info, sound = run.video(), run.sound()
    try:
        earlier = _earlier_files(folder, run)  # now too, so as to refuse before the work
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
            scratch, rows = Path(name), []
            stem = re.sub(r"[^\w-]", "_", run.manifest.video_id).lstrip("-")[:60]
            for number, take in enumerate(takes, 1):
                path = scratch / f"{stem}-{number:04}.mp4"
                rows.append(_write(path, info, sound, take, settings))
                if progress:
                    progress(number, len(takes))
            write_csv(scratch / MANIFEST, COLUMNS, rows)
            written = _swap_in(scratch, folder, run)
    except OSError as error:
        raise cannot_write(folder, error) from error
    for path in written:
        run.record(path)
    replaced = sum(path.suffix == ".mp4" for path in earlier)
    return Clipped(folder / MANIFEST, [folder / row[0] for row in rows], refused, replaced)


def _write(
    path: Path, info: VideoInfo, sound: SoundSource | None, take: Take, options: ClipOptions
) -> tuple:
    """One clip, and its row of the manifest."""
    times, boxes, size = take.track.times, _boxes(take, options), (options.size, options.size)
    with closing(read_frames(info, take.start, take.end)) as frames:
        if (first := next(frames, None)) is None:
            raise InputError(f"{info.path} has no frame at {take.start} s. Raise --min-length.")
        count = 0
        with VideoWriter(path, info, size, sound, first.time) as writer:
            for frame in chain([first], frames):
                box = interpolate(np.asarray(frame.time), times, boxes)
                writer.write(frame.time, *crop(frame, box, *size))
                count += 1
    texts = map(as_text, (str(info.path), take.person.id, take.person.name, take.track.id))
    sync = "" if take.sync is None else round(take.sync, 3)
    measures = round(take.face), round(take.confidence, 3), sync
    return path.name, *texts, round(first.time, 6), take.end, count, *measures


def _boxes(take: Take, options: ClipOptions) -> np.ndarray:
    """Squares of one size that follow the face or body, without the detector's jitter."""
    face = options.crop == "face"
    boxes = squares(take.track.faces, _FACE_SCALE) if face else squares(take.track.bodies, 1.05)
    reach = int(_STEADY / 2 * len(boxes) / (take.end - take.start))
    padded = np.pad(centres(boxes), ((reach, reach), (0, 0)), "edge")
    steady = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0).mean(-1)
    return around(steady, np.quantile(sizes(boxes), 0.5 if face else 0.9).clip(2))


def _swap_in(scratch: Path, folder: Path, run: Run) -> list[Path]:
    lines = [f"{sha256(path)}  {path.name}\n" for path in sorted(scratch.iterdir())]
    (scratch / CHECKSUMS).write_text("".join(lines), encoding="utf-8", newline="\n")
    for path in _earlier_files(folder, run):
        path.unlink()
    return [path.rename(folder / path.name) for path in sorted(scratch.iterdir())]


def _earlier_files(folder: Path, run: Run) -> list[Path]:
    """What an earlier call left in the folder, which may hold nothing else but hidden files."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file. Give --output a folder for the clips.")
    sums, inputs = [], {path.resolve() for path in run.inputs()}
    with suppress(FileNotFoundError):
        sums = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace").splitlines()
    files = sorted(path for path in folder.glob("*") if not path.name.startswith("."))
    for path in files:
        ours = path.is_file() and f"{sha256(path)}  {path.name}" in sums
        listing = path.name == CHECKSUMS and any(line.endswith(f"  {MANIFEST}") for line in sums)
        if not (ours or listing) or path.resolve() in inputs:
            raise InputError(
                f"{path} is an input, or not as asd clips wrote it. "
                "Move it, or give --output a new folder."
            )
    return files
