"""Writing a run's outputs without losing anything else."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from asdcli.core.files import check_replaceable, whole_file
from asdcli.runs.run import Run


def is_edited(run: Run, path: Path) -> bool:
    """Whether a file is there that is not as this run wrote it."""
    return path.is_file() and not run.wrote(path)


@contextmanager
def run_output(run: Run, path: Path, force: bool = False) -> Iterator[Path]:
    """`whole_file`, for a file that can be made again from the run."""
    with whole_file(path, run.inputs()) as scratch:
        check_replaceable(path, partial(run.wrote, path), force)
        yield scratch
        check_replaceable(path, partial(run.wrote, path), force)  # the work may have taken hours
    run.record(path)
