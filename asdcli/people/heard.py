"""heard.json: the speech that was given to people by their voices alone."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import InputError
from asdcli.runs.run import HEARD, Run


def write_heard(folder: Path, heard: Mapping[str, np.ndarray]) -> None:
    stored = {voice: rows.round(3).tolist() for voice, rows in heard.items()}
    (folder / HEARD).write_text(json.dumps(stored) + "\n", encoding="utf-8")


def read_heard(run: Run) -> dict[str, np.ndarray]:
    """For each voice's id, (N, 3) starts, ends and confidences. Older runs have none."""
    path = run.folder / HEARD
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        heard = {voice: np.array(rows, float).reshape(-1, 3) for voice, rows in stored.items()}
        if not all((spans.lengths(rows) >= 0).all() for rows in heard.values()):
            raise ValueError("a span ends before it starts")
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} does not list [start, end, confidence] for each voice ({error}). "
            "Restore it, or detect again."
        ) from error
    return heard
