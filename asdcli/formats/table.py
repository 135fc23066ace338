"""Delimited text as people, Windows and spreadsheets save it, read by column."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from asdcli.core.errors import InputError
from asdcli.formats.text import read_text

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
_SAMPLE_ROWS = 200
_CHUNK_BYTES = 4 << 20


def is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _records(path: Path, data: bytes, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its first line."""
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), delimiter=delimiter
    )
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Look for an unclosed quote.") from error


@dataclass(frozen=True, slots=True)
class Table:
    """A file's table, found below any title. Rows are counted from 0, without blank ones."""

    path: Path
    data: bytes
    delimiter: str
    header: list[str] | None
    start: int  # the first line after the header
    sample: list[list[str]]  # the first rows

    @classmethod
    def find(
        cls, path: Path, is_header: Callable[[list[str]], bool], is_row: Callable[[list[str]], bool]
    ) -> "Table | None":
        """The table that begins at the first header or row, if there is one near the top."""
        data = read_text(path).encode()
        for delimiter in _DELIMITERS:
            records = _records(path, data, delimiter)
            for line, cells in islice(records, _TITLE_LINES):
                if (named := is_header(cells)) or is_row(cells):
                    rest = [cells for _, cells in islice(records, _SAMPLE_ROWS)]
                    if named:
                        return cls(path, data, delimiter, cells, line + 1, rest)
                    return cls(path, data, delimiter, None, line, [cells, *rest])
        return None

    @property
    def width(self) -> int:
        """Taken from the rows, which may end in a separator that the header lacks."""
        widths = [len(cells) for cells in self.sample or [self.header or []]]
        return max(widths, key=widths.count)

    def line(self, row: int) -> int:
        """Slow, for messages: the fast reader does not count lines."""
        return next(islice(self._rows(), row, None))[0]

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.line(row)}: {message}")

    def chunks(self) -> Iterator["Chunk"]:
        """The rows, a few megabytes at a time."""
        first = 0
        for batch in self._batches() if self.sample else ():
            columns = [pc.utf8_trim_whitespace(column) for column in batch.columns]
            filled = sum(_view(pc.binary_length(column)) for column in columns)
            if not np.all(filled):
                keep = pa.array(filled > 0)
                columns = [column.filter(keep) for column in columns]
            yield Chunk(self, first, columns)
            first += len(columns[0])

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        return (r for r in _records(self.path, self.data, self.delimiter) if r[0] >= self.start)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        names = [str(index) for index in range(self.width)]

        # Arrow's threads must hold nothing of Python's: freeing it as the program ends would hang.
        # So rows of only separators are emptied here, not by a handler, and the text is copied.
        blank = rb"([\r\n])[ \t%b]+(?![^\r\n])" % self.delimiter.encode()
        copy = pa.BufferOutputStream()
        copy.write(re.sub(blank, rb"\1", self.data))
        try:
            yield from arrow_csv.open_csv(
                pa.BufferReader(copy.getvalue()),
                arrow_csv.ReadOptions(
                    column_names=names,
                    skip_rows=self.start - 1,
                    block_size=_CHUNK_BYTES,
                    use_threads=False,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                ),
                # As text, so that 007 and NA stay what they are.
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid as error:
            for line, cells in self._rows():
                if len(cells) != len(names):
                    raise InputError(
                        f"{self.path}, line {line}: {len(cells)} columns where other rows have "
                        f"{len(names)}. Complete the row or remove it."
                    ) from error
            raise InputError(f"{self.path} is not valid CSV ({error}). Save it again.") from error


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive rows of a table."""

    table: Table
    first: int
    columns: Sequence[pa.Array]

    def __len__(self) -> int:
        return len(self.columns[0])

    def texts(self, column: int, parse: Callable[[str], object], dtype: type) -> np.ndarray:
        """`parse` runs once for each distinct value. Its ValueError becomes the message."""
        coded = self.columns[column].dictionary_encode()
        indices, values = _view(coded.indices), []
        for index, text in enumerate(coded.dictionary.to_pylist()):
            try:
                values.append(parse(text))
            except ValueError as error:
                row = self.first + int(np.argmax(indices == index))
                raise self.table.error(row, str(error)) from None
        return np.array(values, dtype=dtype)[indices]

    def numbers(
        self, column: int, name: str, thousands: str | None = None, required: bool = True
    ) -> np.ndarray:
        """Finite numbers with a decimal point or comma; anything else is NaN, unless required.

        `thousands` is the mark that could be grouping digits in this file, as in 1,200.
        """
        cells = self.columns[column]
        if thousands:
            grouped = pc.match_substring_regex(cells, rf"^[1-9]\d?\d?[{thousands}]\d{{3}}$")
            if grouped.true_count:
                row = grouped.to_pylist().index(True)
                raise self.table.error(
                    self.first + row,
                    f"{name} {cells[row].as_py()!r} is ambiguous, as the file's other numbers "
                    "use another decimal mark. Save it without thousands separators.",
                )
        try:
            values = _view(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
            if np.isfinite(values).all():
                return values.copy()
        except pa.ArrowInvalid:
            pass  # go through the cells, to find the one at fault

        def parse(cell: str) -> float:
            cell = cell.replace("\N{MINUS SIGN}", "-")
            if not is_number(cell) or not np.isfinite(value := float(cell.replace(",", "."))):
                if not required:
                    return np.nan
                cause = f"{cell!r} is not a number" if cell else "is missing"
                raise ValueError(f"{name} {cause}. Enter a number or remove the row.")
            return value

        return self.texts(column, parse, float)


def _view(numbers: pa.Array) -> np.ndarray:
    # Array.to_numpy imports pandas wherever that is installed, which takes a third of a second.
    return np.from_dlpack(numbers)
