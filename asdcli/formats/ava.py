"""AVA-ActiveSpeaker CSV: the one reader and the one writer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from asdcli.core.errors import InputError
from asdcli.core.records import LABELS, SPEAKING_AUDIBLE, Rows
from asdcli.formats.keys import equal_pairs, pair_codes
from asdcli.formats.spreadsheets import guard_id, parse_id, write_csv

if TYPE_CHECKING:
    from asdcli.formats.table import Chunk, Table

BOX = ("entity_box_x1", "entity_box_y1", "entity_box_x2", "entity_box_y2")
COLUMNS = ("video_id", "frame_timestamp", *BOX, "label", "entity_id", "score")

_LABEL_COLUMNS = COLUMNS[:-1]
_NAMES = {name.replace("_", ""): name for name in COLUMNS} | {name[-2:]: name for name in BOX}
_OVERHANG = 1.0  # published boxes stray a little outside the frame; pixels stray far
_CHUNK_ROWS = 20_000


def read_rows(path: Path, need_scores: bool = False) -> Rows:
    """The rows of a CSV, or of every CSV in a folder, checked and in the order given."""
    files = csv_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no CSV files. Give an AVA CSV or a folder of them.")
    parts = [_read_file(file, need_scores) for file in files]
    rows = concatenate(parts)
    earlier, later = equal_pairs(pair_codes(rows.video_ids, rows.entity_ids), rows.times)
    if len(later):
        starts = np.cumsum([0, *map(len, parts)])

        def place(row: int) -> str:
            part = int(np.searchsorted(starts, row, side="right")) - 1
            return f"{files[part]}, line {_open(files[part]).line(row - starts[part])}"

        row, twin = later.min(), earlier[later.argmin()]
        raise InputError(
            f"{place(row)}: duplicate row for {rows.entity_ids[row]} at {rows.times[row]} s "
            f"(first in {place(twin)}). Keep one row per entity and time."
        )
    return rows


def write_rows(path: Path, rows: Rows) -> None:
    """Nine columns under a header. Times and boxes read back exactly, scores to float32."""
    write_csv(path, COLUMNS, _cells(rows))


def write_labels(path: Path, rows: Rows, reviewed: np.ndarray) -> None:
    """The eight columns of labels, and one that says who decided each."""
    sources = np.where(reviewed, "reviewed", "model-labelled").tolist()
    lines = ((*cells[:-1], source) for cells, source in zip(_cells(rows), sources, strict=True))
    write_csv(path, (*_LABEL_COLUMNS, "source"), lines)


def write_submission(path: Path, rows: Rows, *, header: bool) -> None:
    """For the official evaluator, which takes no header, or for its forks, which need one."""
    # There the label names the class being scored: those scripts refuse decided labels.
    rows = replace(rows, labels=np.full_like(rows.labels, SPEAKING_AUDIBLE))
    write_csv(path, COLUMNS if header else None, _cells(rows))


def _cells(rows: Rows) -> Iterator[tuple]:
    """Each row's values for COLUMNS, made a chunk at a time."""
    guard = cache(guard_id)
    for start in range(0, len(rows), _CHUNK_ROWS):
        part = rows.select(slice(start, start + _CHUNK_ROWS))
        scores = np.where(np.isnan(part.scores), "", part.scores.astype(np.float32).astype(str))
        yield from zip(
            map(guard, part.video_ids.tolist()),
            part.times.tolist(),
            *part.boxes.T.tolist(),
            map(LABELS.__getitem__, part.labels.tolist()),
            map(guard, part.entity_ids.tolist()),
            scores.tolist(),
            strict=True,
        )


def csv_files(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if file.suffix.lower() == ".csv")
    return sorted(file for file in files if not file.name.startswith((".", "~$")))


def concatenate(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    if not parts:
        ids, numbers = np.empty(0, object), np.empty(0)
        return Rows(ids, numbers, np.empty((0, 4)), np.empty(0, np.int8), ids, numbers)
    return Rows(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Rows)))


def _open(path: Path) -> "Table":
    # Imported here so that writing, which every detection does, never loads Arrow.
    from asdcli.formats.table import Table, is_number

    # Both tests are loose, so that a damaged first line is reported and not taken for a title.
    table = Table.find(
        path,
        is_header=lambda cells: sum(_name(cell) is not None for cell in cells) >= 3,
        is_row=lambda cells: sum(map(is_number, cells[1:6])) >= 3,
    )
    if table is None:
        raise InputError(f"{path} has no AVA rows. Give a CSV of {', '.join(_LABEL_COLUMNS)}.")
    return table


def _name(cell: str) -> str | None:
    return _NAMES.get(re.sub(r"[\W_]", "", cell).lower())


def _read_file(path: Path, need_scores: bool) -> Rows:
    table = _open(path)
    names = [_name(cell) for cell in table.header] if table.header else _unnamed_columns(table)
    where = f"{path}, line {table.start - bool(table.header)}"
    if repeated := [name for name in COLUMNS if names.count(name) > 1]:
        raise InputError(f"{where}: two columns are named {repeated[0]}. Remove or rename one.")
    at = {name: index for index, name in enumerate(names[: table.width]) if name}
    needed = COLUMNS if need_scores else _LABEL_COLUMNS
    if missing := [name for name in needed if name not in at]:
        raise InputError(
            f"{where}: no column for {', '.join(missing)}. "
            f"Give {', '.join(needed)}, in that order or under those names."
        )
    edges = [row[at[name]] for row in table.sample if len(row) == table.width for name in BOX]
    thousands = "." if any("," in edge for edge in edges) else ","
    return concatenate([_parse(chunk, at, thousands, need_scores) for chunk in table.chunks()])


def _unnamed_columns(table: "Table") -> list[str | None]:
    """By position. Of several further columns, the score is the only one that has fractions."""
    extra = list(range(len(_LABEL_COLUMNS), table.width))
    names: list[str | None] = [*_LABEL_COLUMNS, *[None] * len(extra)]
    rows = [row for row in table.sample if len(row) == table.width]
    extra = [index for index in extra if any(row[index] for row in rows)]
    if len(extra) > 1:
        fraction = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", re.IGNORECASE)
        extra = [index for index in extra if any(fraction.fullmatch(row[index]) for row in rows)]
    if len(extra) == 1:
        names[extra[0]] = "score"
    return names


def _parse(chunk: "Chunk", at: dict[str, int], thousands: str, need_scores: bool) -> Rows:
    times = chunk.numbers(at["frame_timestamp"], "frame_timestamp", thousands)
    boxes = np.stack([chunk.numbers(at[name], name) for name in BOX], axis=1)
    for wrong, message in (
        (
            (boxes < -_OVERHANG) | (boxes > 1 + _OVERHANG),
            "seems to be in pixels. Divide x by the frame's width and y by its height.",
        ),
        (boxes[:, 2:] < boxes[:, :2], "ends before it starts. Give two corners: x1, y1, x2, y2."),
    ):
        if wrong.any():
            row = int(wrong.any(axis=1).argmax())
            raise chunk.table.error(chunk.first + row, f"the box {boxes[row].tolist()} {message}")
    scores = np.full(len(chunk), np.nan)
    if "score" in at:
        scores = chunk.numbers(at["score"], "score", required=need_scores)
    return Rows(
        video_ids=chunk.texts(at["video_id"], parse_id, object),
        times=times,
        boxes=boxes,
        labels=chunk.texts(at["label"], _label, np.int8),
        entity_ids=chunk.texts(at["entity_id"], parse_id, object),
        scores=scores,
    )


def _label(cell: str) -> int:
    label = re.sub(r"[\s-]+", "_", cell).upper()
    if label not in LABELS:
        raise ValueError(f"unknown label {cell!r}. Use one of {', '.join(LABELS)}.")
    return LABELS.index(label)
