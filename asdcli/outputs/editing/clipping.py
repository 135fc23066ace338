"""Writing single-speaker clips and their manifest."""

import re
import tempfile
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from asdcli.core.errors import InputError, UsageError
from asdcli.core.files import cannot_write, check_output, sha256
from asdcli.core.geometry import around, centres, sizes, squares
from asdcli.core.records import Progress, SoundSource, VideoInfo, interpolate
from asdcli.formats.spreadsheets import as_text, write_csv
from asdcli.media.encoder import VideoWriter
from asdcli.media.video import read_frames
from asdcli.outputs.editing import cropping
from asdcli.outputs.editing.choosing import Take, choose_takes
from asdcli.outputs.editing.options import ClipOptions
from asdcli.runs.run import Run
from asdcli.turns.options import TurnOptions
from asdcli.turns.timeline import load_timeline

MANIFEST, CHECKSUMS = "manifest.csv", "SHA256SUMS"
COLUMNS = (
    *("file", "source", "person", "name", "track", "start", "end", "frames"),
    *("face_width", "confidence", "sync", "yaw", "offset", "words"),
)

_FACE_SCALE = 1.7  # room for the hair and the open jaw
_STEADY = 0.5  # seconds over which the crop's path is averaged


@dataclass(frozen=True, slots=True)
class Clipped:
    manifest: Path
    files: list[Path]
    refused: Counter[str]  # by the option that turned them away
    replaced: int  # how many clips the folder held before


def cut_clips(
    run: Run,
    folder: Path,
    settings: ClipOptions,
    turns: TurnOptions,
    force: bool,
    progress: Progress | None,
) -> Clipped:
    """Fill a folder, replacing this run's earlier clips."""
    takes, refused = choose_takes(load_timeline(run, turns), settings)
    if settings.crop == "body" and any(np.isnan(take.track.bodies).any() for take in takes):
        raise InputError(f"{run.folder} lacks some body boxes. Use --crop face, or detect again.")
    info, sound = run.video(), run.sound()
    try:
        earlier = _earlier_files(folder, run, force)  # now too, so as to refuse before the work
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
            scratch, rows = Path(name), []
            stem = plain_name(run)
            for number, take in enumerate(takes, 1):
                path = scratch / f"{stem}-{number:04}.mp4"
                rows.append(_write(path, info, sound, take, settings))
                if progress:
                    progress(number, len(takes))
            write_csv(scratch / MANIFEST, COLUMNS, rows)
            written = _swap_in(scratch, folder, run, force)
    except OSError as error:
        raise cannot_write(folder, error) from error
    run.record(*written)
    replaced = sum(path.suffix == ".mp4" for path in earlier)
    return Clipped(folder / MANIFEST, [folder / row[0] for row in rows], refused, replaced)


def plain_name(run: Run) -> str:
    return re.sub(r"[^\w-]", "_", run.manifest.video_id).lstrip("-")[:60]


def _write(
    path: Path,
    info: VideoInfo,
    sound: SoundSource | None,
    take: Take,
    options: ClipOptions,
) -> tuple:
    """One clip, and its row of the manifest."""
    sound = sound and sound.late_by(take.offsets)
    times, boxes, size = take.track.times, _boxes(take, options), (options.size, options.size)
    with closing(read_frames(info, take.start, take.end)) as frames:
        if (first := next(frames, None)) is None:
            raise InputError(f"{info.path} has no frame at {take.start} s. Raise --min-length.")
        count = 0
        with VideoWriter(path, info, size, sound, first.time) as writer:
            for frame in chain([first], frames):
                box = interpolate(np.asarray(frame.time), times, boxes)
                writer.write(frame.time, *cropping.crop(frame, box, *size))
                count += 1
    texts = map(as_text, (str(info.path), take.person.id, take.person.name, take.track.id))
    sync = "" if take.sync is None else round(take.sync, 3)
    yaw = "" if take.yaw is None else round(take.yaw, 1)
    offset = round(float(np.median(take.offsets.at(times))), 3)
    measures = round(take.face), round(take.confidence, 3), sync
    return (
        path.name,
        *texts,
        round(first.time, 6),
        take.end,
        count,
        *measures,
        yaw,
        offset,
        as_text(take.words),
    )


def _boxes(take: Take, options: ClipOptions) -> np.ndarray:
    """Squares of one size that follow the face or body, without the detector's jitter."""
    face = options.crop == "face"
    boxes = squares(take.track.faces, _FACE_SCALE) if face else squares(take.track.bodies, 1.05)
    reach = int(_STEADY / 2 * len(boxes) / (take.end - take.start))
    padded = np.pad(centres(boxes), ((reach, reach), (0, 0)), "edge")
    steady = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0).mean(-1)
    return around(steady, np.quantile(sizes(boxes), 0.5 if face else 0.9).clip(2))


def _swap_in(scratch: Path, folder: Path, run: Run, force: bool) -> list[Path]:
    lines = [f"{sha256(path)}  {path.name}\n" for path in sorted(scratch.iterdir())]
    (scratch / CHECKSUMS).write_text("".join(lines), encoding="utf-8", newline="\n")
    for path in scratch.iterdir():
        check_output(folder / path.name, run.inputs())
    for path in _earlier_files(folder, run, force):
        path.unlink()
    return [path.replace(folder / path.name) for path in sorted(scratch.iterdir())]


def _earlier_files(folder: Path, run: Run, force: bool) -> list[Path]:
    """What an earlier call left in the folder. With `force`, other files may stay beside them."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file. Give --output a folder for the clips.")
    sums, inputs = [], {path.resolve() for path in run.inputs()}
    with suppress(FileNotFoundError):
        sums = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace").splitlines()
    earlier = []
    for path in sorted(path for path in folder.glob("*") if not path.name.startswith(".")):
        ours = path.is_file() and f"{sha256(path)}  {path.name}" in sums
        listing = path.name == CHECKSUMS and any(line.endswith(f"  {MANIFEST}") for line in sums)
        if (ours or listing) and path.resolve() not in inputs:
            earlier.append(path)
        elif not force:
            raise InputError(
                f"{path} is an input, or not as asd clips wrote it. "
                "Move it, give --output a new folder, or pass --force."
            )
    if any(p.suffix == ".mp4" for p in earlier) and not (force or run.wrote(folder / CHECKSUMS)):
        raise InputError(
            f"{folder} holds the clips of another run. "
            "Give --output a new folder, or pass --force to replace them."
        )
    return earlier
