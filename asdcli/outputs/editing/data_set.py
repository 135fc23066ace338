"""Clips from one run, or from many runs in one data set that can be resumed and added to."""

import csv
import hashlib
from collections import Counter
from pathlib import Path

from asdcli.core.errors import InputError
from asdcli.core.files import AnyPath, cannot_write, check_replaceable, is_run, sha256
from asdcli.core.records import Progress
from asdcli.core.release import VERSION
from asdcli.formats.spreadsheets import write_csv
from asdcli.outputs.editing.clipping import (
    CHECKSUMS,
    COLUMNS,
    MANIFEST,
    Clipped,
    cut_clips,
    plain_name,
)
from asdcli.outputs.editing.options import CLIPS, ClipOptions, Crop
from asdcli.runs.run import MANIFEST as RUN_MANIFEST
from asdcli.runs.run import Run, find_run, list_runs, lock
from asdcli.turns.options import TURNS, TurnOptions

DATA_SET = Path("asd-clips")  # the default for a folder of runs
_SEAL = ".data-set"  # holds the SHA-256 of the manifest as we wrote it
_MADE_FROM = ".made-from"  # in each run's part


def clips(
    run: Run | AnyPath | None = None,
    *,
    output: AnyPath | None = None,
    crop: Crop = CLIPS.crop,
    size: int = CLIPS.size,
    min_length: float = CLIPS.min_length,
    max_length: float = CLIPS.max_length,
    min_face: float = CLIPS.min_face,
    min_confidence: float = CLIPS.min_confidence,
    min_sync: float | None = CLIPS.min_sync,
    max_yaw: float | None = CLIPS.max_yaw,
    threshold: float | None = TURNS.threshold,
    hysteresis: float = TURNS.hysteresis,
    min_turn: float = TURNS.min_turn,
    min_pause: float = TURNS.min_pause,
    turns: TurnOptions | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Clipped:
    """Cut single-speaker clips from a run, or from a folder of runs into one data set.

    crop, size: whether to show the face or the body, and the square's side in pixels.
    min_length, max_length: the seconds under which a clip is dropped, and over which it is divided.
    min_face, min_confidence, min_sync: the least face width, mean score and mean synchrony.
    max_yaw: the most degrees by which a face may be turned from the camera.
    """
    turns = TurnOptions(threshold, hysteresis, min_turn, min_pause).unless(turns)
    settings = ClipOptions(
        crop, size, min_length, max_length, min_face, min_confidence, min_sync, max_yaw
    )
    runs = runs_in(run)
    if not runs and not (output and Path(output, _SEAL).exists()):
        one = find_run(run)
        folder = one.folder / "clips" if output is None else Path(output)
        return cut_clips(one, folder, settings, turns, force, progress)
    folder = DATA_SET if output is None else Path(output)
    try:
        return _gather(runs or [find_run(run)], folder, settings, turns, force, progress)
    except OSError as error:
        raise cannot_write(folder, error) from error


def runs_in(path: Run | AnyPath | None) -> list[Run]:
    """The runs in a folder of runs; none if it is anything else."""
    if path is None or isinstance(path, Run) or is_run(Path(path)):
        return []
    return list_runs(Path(path))


def _gather(
    runs: list[Run],
    folder: Path,
    settings: ClipOptions,
    turns: TurnOptions,
    force: bool,
    progress: Progress | None,
) -> Clipped:
    folder.mkdir(parents=True, exist_ok=True)
    files = _write_manifest(folder, force)
    refused, replaced, failures = Counter[str](), 0, []
    for done, run in enumerate(runs, 1):
        part = folder / f"{plain_name(run)}-{run.manifest.fingerprint[:8]}"
        inputs = [p for p in run.inputs() if p.parent == run.folder and p.name != RUN_MANIFEST]
        key = repr((VERSION, settings, turns, [sha256(p) for p in inputs if p.is_file()]))
        stamp = hashlib.sha256(key.encode()).hexdigest()
        try:
            if force or not _is_finished(part, stamp):
                # Within a data set, this part is this video's, whichever of its runs made it.
                if (part / _MADE_FROM).exists() and (part / CHECKSUMS).exists():
                    run.record(part / CHECKSUMS)
                made = cut_clips(run, part, settings, turns, force, None)
                (part / _MADE_FROM).write_text(stamp)
                refused, replaced = refused + made.refused, replaced + made.replaced
        except InputError as error:  # the other runs need not wait for this one's repair
            failures.append(str(error))
        if done.bit_count() == 1 or done == len(runs):
            files = _write_manifest(folder, force)
        if progress:
            progress(done, len(runs))
    if failures:
        summary = f"{len(failures)} of {len(runs)} runs gave no clips. The others are in {folder}."
        raise InputError("\n".join([summary, *failures]))
    return Clipped(folder / MANIFEST, files, refused, replaced)


def _is_finished(part: Path, stamp: str) -> bool:
    if not all((part / name).is_file() for name in (_MADE_FROM, MANIFEST)):
        return False
    whole = all((part / row[0]).is_file() for row in _rows(part))
    return whole and (part / _MADE_FROM).read_text() == stamp


def _write_manifest(folder: Path, force: bool) -> list[Path]:
    """Every part's rows, whichever call made them. Returns the clips."""
    path, seal = folder / MANIFEST, folder / _SEAL
    with lock(folder):
        check_replaceable(path, lambda: seal.exists() and seal.read_text() == sha256(path), force)
        parts = sorted(mark.parent for mark in folder.glob(f"*/{_MADE_FROM}"))
        rows = [[f"{part.name}/{file}", *rest] for part in parts for file, *rest in _rows(part)]
        write_csv(path, COLUMNS, rows)
        seal.write_text(sha256(path))
    return [folder / row[0] for row in rows]


def _rows(part: Path) -> list[list[str]]:
    if not (part / MANIFEST).is_file():
        return []
    with (part / MANIFEST).open(encoding="utf-8", errors="replace", newline="") as file:
        return [row for row in csv.reader(file) if row][1:]
