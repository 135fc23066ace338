"""A run's poses.csv and sync.csv: one number for each entity, now and then."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from asdcli.core.errors import InputError
from asdcli.formats.keys import rows_by
from asdcli.formats.spreadsheets import guard_id, parse_id, write_csv

Series = dict[str, tuple[np.ndarray, np.ndarray]]
"""Each entity's times, increasing, and its values at those times."""


_KEYS = ("entity_id", "frame_timestamp")


def write_series(path: Path, column: str, rows: Iterable[tuple[str, float, float]]) -> None:
    lines = ((guard_id(id), round(time, 6), round(value, 3)) for id, time, value in rows)
    write_csv(path, (*_KEYS, column), lines)


def read_series(path: Path, column: str) -> Series:
    from asdcli.formats.table import Table

    names = [*_KEYS, column]
    table = Table.find(path, lambda cells: set(names) <= set(cells), is_row=lambda _: False)
    if table is None or table.header is None or not set(names) <= set(table.header[: table.width]):
        raise InputError(f"{path} lacks the columns {', '.join(names)}. Restore or delete it.")
    entity, time, value = map(table.header.index, names)
    parts = [
        (
            chunk.texts(entity, parse_id, object),
            chunk.numbers(time, "frame_timestamp"),
            chunk.numbers(value, column),
        )
        for chunk in table.chunks()
    ]
    if not parts:
        return {}
    entities, times, values = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(times)
    times, values = times[order], values[order]
    return {id: (times[rows], values[rows]) for id, rows in rows_by(entities[order]).items()}
