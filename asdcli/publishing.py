"""Putting a run in place whole, without losing anything that we did not write."""

import hashlib
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from asdcli.errors import InputError
from asdcli.files import cannot_write, sha256
from asdcli.runs import MANIFEST, Manifest, Run, lock

KEPT = "kept-runs"  # inside the output folder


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


def publish(out: Path, video: Path, manifest: Manifest, write: Callable[[Path], None]) -> Run:
    """Have `write` fill a scratch folder, then swap it in for the video's earlier run."""
    scratch = out / f".partial-{secrets.token_hex(4)}"
    try:
        scratch.mkdir(parents=True)
        write(scratch)
        manifest = replace(manifest, files=dict(_hashes(scratch)))
        (scratch / MANIFEST).write_text(manifest.to_json(), encoding="utf-8")
        with lock(out):
            folder = run_folder(out, video, manifest.fingerprint)
            disposable = _is_disposable(folder, manifest)
            earlier = _set_aside(folder) if folder.exists() else None
            scratch.rename(folder)
            if earlier and disposable:
                earlier.rename(scratch)  # so that a kill cannot leave half of it looking kept
                earlier = None
                if not any((out / KEPT).iterdir()):
                    (out / KEPT).rmdir()
    except OSError as error:
        raise cannot_write(out, error) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return Run(folder, manifest, earlier)


def _set_aside(folder: Path) -> Path:
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    (folder.parent / KEPT).mkdir(exist_ok=True)
    return folder.rename(folder.parent / KEPT / f"{folder.name[:60]}-{stamp}")


def _is_disposable(folder: Path, new: Manifest) -> bool:
    """Whether every file is as we wrote it, for this same video, and none is an input."""
    run = _open(folder)
    if run is None or run.manifest.fingerprint != new.fingerprint or folder.is_symlink():
        return False
    if any(path.is_relative_to(folder.resolve()) for path in new.given_files()):
        return False
    return all(run.manifest.files.get(name) == digest for name, digest in _hashes(folder))


def _hashes(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.rglob("*")):
        if path != folder / MANIFEST and (path.is_symlink() or not path.is_dir()):
            yield path.relative_to(folder).as_posix(), sha256(path) if path.is_file() else ""


def _open(folder: Path) -> Run | None:
    try:
        return Run.open(folder)
    except InputError:
        return None
