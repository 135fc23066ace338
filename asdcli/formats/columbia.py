"""The Columbia data set's labels: one file for each person."""

from pathlib import Path

import numpy as np

from asdcli.core.errors import InputError
from asdcli.core.records import NOT_SPEAKING, SPEAKING_AUDIBLE, Rows
from asdcli.formats.ava import concatenate
from asdcli.formats.table import Chunk, Table, is_number

VIDEO_ID = "columbia"

_FPS = 29.97
_COLUMNS = ("frame", "x", "y", "side", "label")
_VIDEO_SCALE = 2  # the published video is twice the size of the one that was labelled


def label_files(folder: Path) -> list[Path]:
    """The download keeps them in col_labels/fusion; either folder will do."""
    folder = folder / "fusion" if (folder / "fusion").is_dir() else folder
    return sorted(file for file in folder.glob("*.txt") if not file.name.startswith("."))


def read_columbia(folder: Path, width: int, height: int) -> Rows:
    """The labels for a video of this size, with the people's names as entity ids."""
    parts = []
    for path in label_files(folder):
        table = Table.find(path, lambda _: False, lambda cells: sum(map(is_number, cells)) >= 3)
        if table is None or table.width < len(_COLUMNS):
            raise InputError(
                f"{path} is not a Columbia label file, with tab-separated {', '.join(_COLUMNS)}. "
                "Give a folder that holds only those, or one of AVA CSVs."
            )
        parts += [_parse(chunk, path.stem.lower(), width, height) for chunk in table.chunks()]
    return concatenate(parts)


def _parse(chunk: Chunk, name: str, width: int, height: int) -> Rows:
    frames, x, y, side = (chunk.numbers(at, column) for at, column in enumerate(_COLUMNS[:4]))
    pixels = np.stack([x, y, x + side, y + side], axis=1) * _VIDEO_SCALE
    return Rows(
        video_ids=np.full(len(chunk), VIDEO_ID, dtype=object),
        times=frames / _FPS,
        boxes=pixels / [width, height, width, height],
        labels=chunk.texts(4, _label, np.int8),
        entity_ids=np.full(len(chunk), name, dtype=object),
        scores=np.full(len(chunk), np.nan),
    )


def _label(cell: str) -> int:
    if cell not in ("0", "1"):
        raise ValueError(f"unknown label {cell!r}. Use 1 for speaking and 0 for silent.")
    return SPEAKING_AUDIBLE if cell == "1" else NOT_SPEAKING
