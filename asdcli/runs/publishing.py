"""Putting a run in place whole, without losing anything that we did not write."""

import hashlib
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from asdcli.core.errors import InputError
from asdcli.core.files import cannot_write, sha256
from asdcli.runs.run import MANIFEST, OFFSETS, Manifest, Run, lock

KEPT = "kept-runs"  # inside the output folder
_SLACK = 1e-3  # seconds


def run_folder(out: Path, video: Path, fingerprint: str) -> Path:
    """A video's own folder: named by its stem, and by its path too if another video has that."""
    source = video.resolve()
    tag = hashlib.sha256(bytes(source)).hexdigest()[:8]
    stem = video.stem.lstrip(".") or "video"  # never "..", nor a name that we use ourselves
    plain, tagged = out / stem, out / f"{stem[:60]}-{tag}"
    if tagged.exists() or stem == KEPT:
        return tagged
    if not plain.exists():
        return plain
    if earlier := _open(plain):
        before = Path(earlier.manifest.source)
        moved = earlier.manifest.fingerprint == fingerprint and not before.exists()
        if before == source or moved:
            return plain
    return tagged


def check_writable(out: Path) -> None:
    """Before the long work, not after it."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=out):
            pass
    except OSError as error:
        raise cannot_write(out, error) from error


def publish(
    out: Path,
    video: Path,
    manifest: Manifest,
    write: Callable[[Path], None],
    carry_over: Callable[[Run, Run], None],
) -> Run:
    """Have `write` fill a scratch folder, then swap it in for the video's earlier run.

    If that is set aside, `carry_over` brings the user's work from it to the new one.
    """
    scratch = out / f".partial-{secrets.token_hex(4)}"
    try:
        scratch.mkdir(parents=True)
        write(scratch)
        manifest = replace(manifest, files=dict(_hashes(scratch)))
        with lock(out):
            run = _swap_in(scratch, run_folder(out, video, manifest.fingerprint), manifest)
            earlier = run.set_aside and _open(run.set_aside)
            if earlier and earlier.manifest.fingerprint == manifest.fingerprint:
                carry_over(earlier, run)
            return run
    except OSError as error:
        raise cannot_write(out, error) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _swap_in(scratch: Path, folder: Path, new: Manifest) -> Run:
    """What is left in `scratch` afterward is to be deleted."""
    earlier = _open(folder)
    old = earlier.manifest if earlier and _supersedes(new, earlier) else None
    if old and new.files.items() <= old.files.items():
        # The same answers again, so what was made from them still holds.
        new = replace(new, files=old.files, outputs=old.outputs)
        (scratch / MANIFEST).write_text(new.to_json(), encoding="utf-8")
        (scratch / MANIFEST).replace(folder / MANIFEST)
        return Run(folder, new)
    # Whether nothing was made from it. Detection itself writes offsets.json only now and then.
    disposable = old and old.files.keys() <= {*new.files, OFFSETS}
    new = replace(new, outputs=old.outputs if old else {})
    (scratch / MANIFEST).write_text(new.to_json(), encoding="utf-8")
    kept = _set_aside(folder) if folder.exists() else None
    scratch.rename(folder)
    if not (kept and disposable):
        return Run(folder, new, kept)
    kept.rename(scratch)  # so that a kill cannot leave half of it looking kept
    if not any(kept.parent.iterdir()):
        kept.parent.rmdir()
    return Run(folder, new)


def _set_aside(folder: Path) -> Path:
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    (folder.parent / KEPT).mkdir(exist_ok=True)
    return folder.rename(folder.parent / KEPT / f"{folder.name[:60]}-{stamp}")


def _supersedes(new: Manifest, earlier: Run) -> bool:
    """Whether `new` answers all that the earlier run did, which holds only what we wrote."""
    old, folder = earlier.manifest, earlier.folder
    covers = new.span[0] <= old.span[0] + _SLACK and new.span[1] >= old.span[1] - _SLACK
    if not covers or _question(new) != _question(old) or old.notes or folder.is_symlink():
        return False
    if any(path.is_relative_to(folder.resolve()) for path in new.given_files()):
        return False
    return all(old.files.get(name) == digest for name, digest in _hashes(folder))


def _question(made: Manifest) -> tuple:
    """What was asked, of whichever part of the video. A model's own weights may be renewed."""
    options = decisive(made.options, "start", "end", "captions", "caption_model")
    weights = made.weights and made.weights_sha256
    return made.fingerprint, made.model, weights, made.inputs, options


def decisive(options: dict[str, Any], *besides: str) -> dict[str, Any]:
    """The options that change results. The model and files are compared separately."""
    passed_over = {"device", "model", "weights", "boxes", "body_boxes", "audio", *besides}
    # An option that is not set equals one that an earlier release did not have.
    given = {
        name: value for name, value in options.items() if value is not None and value is not False
    }
    return {name: value for name, value in given.items() if name not in passed_over}


def _hashes(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.rglob("*")):
        if path != folder / MANIFEST and (path.is_symlink() or not path.is_dir()):
            yield path.relative_to(folder).as_posix(), sha256(path) if path.is_file() else ""


def _open(folder: Path) -> Run | None:
    try:
        return Run.open(folder)
    except InputError:
        return None
