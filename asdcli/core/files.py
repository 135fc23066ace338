"""Writing files whole or not at all, and recognising them again."""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from asdcli.core.errors import InputError, UsageError

AnyPath = str | os.PathLike[str]

_SAMPLES, _SAMPLE_BYTES = 16, 1 << 16


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse what no output may ever replace."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give a file name for the output.")
    # /dev/stdout can lead to an ordinary file, but it is the link that would be replaced.
    if path.exists() and (not path.is_file() or path.parent.resolve() == Path("/dev")):
        raise UsageError(f"{path} is not an ordinary file. Give a file name for the output.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise UsageError(f"{path} is an input and would be overwritten. Choose another output.")


def check_replaceable(path: Path, is_ours: Callable[[], bool], force: bool) -> None:
    """Unless the user insists, a file is replaced only if it is ours to make again, or empty."""
    if path.is_file() and path.stat().st_size and not force and not is_ours():
        raise InputError(
            f"{path} holds other work, or changes that asd did not make. "
            "Move it, give another name, or pass --force to replace it."
        )


@contextmanager
def whole_file(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds. Never one of `inputs`."""
    check_output(path, inputs)
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write {path}: {error.strerror or error}. Free some space or write elsewhere."
    )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(path: Path) -> str:
    """A hash of the size and of samples spread through the file: quick on any video."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        digest = hashlib.sha256(str(size).encode())
        for index in range(_SAMPLES):
            file.seek(max(size - _SAMPLE_BYTES, 0) * index // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def is_run(folder: Path) -> bool:
    """Other tools write a run.json too."""
    return all((folder / name).is_file() for name in ("run.json", "predictions.csv"))


def as_path(path: AnyPath | None) -> Path | None:
    """Callers in Python may give paths as text."""
    return None if path is None else Path(path)
