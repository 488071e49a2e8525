"""Tables as spreadsheets and other programs save them: CSV, TSV and xlsx."""

import csv
import io
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from napari_cbal.core.arrays import Floats
from napari_cbal.core.columns import column_named, is_known_header, plain_header
from napari_cbal.core.errors import TableError
from napari_cbal.core.numbers import as_numbers, with_numbers
from napari_cbal.exchange import limits
from napari_cbal.exchange.tables.workbook import visible_sheets

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
_BLANKS = " \t\r\n\u00a0\u2009\u202f\u3000\u200b\ufeff"
_TOTALS = ("total", "totals", "grand total", "sum")
_IDS = ("patient", "slide", "image", "site")
_HEAD = 100  # Rows in which the separator and the header are looked for.

IsKnown = Callable[[str], bool]
Rows = Sequence[Sequence[str]]


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a table with every cell as text, so that an id such as 007 stays what it is.

    A title above the header, blank rows, a last row of totals and unnamed columns are left out.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx file.
    """
    with table_cells(Path(path).expanduser(), lambda name: False) as cells:
        return cells.reset_index(drop=True)


def read_measurements(
    path: str | os.PathLike[str], text_columns: Iterable[str] = ()
) -> pd.DataFrame:
    """Read a table whose numeric columns become floats, with NaN where a value is missing.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx file.
    text_columns
        Columns that stay text, as do columns of words and those of the patient, slide, image and
        site. They are found whatever their letter case, and come back spelled as asked for.
    """
    asked = list(text_columns)
    plain = {plain_header(name) for name in asked}

    def is_text(header: str) -> bool:
        return plain_header(header) in plain or is_known_header(header, _IDS)

    with table_cells(Path(path).expanduser(), is_text) as cells:
        spelling = {column_named(cells.columns, name): name for name in asked}
        cells.columns = [spelling.get(header, header) for header in cells.columns]
        text = [header for header in cells.columns if is_text(header)]
        table = with_numbers(cells, text).reset_index(drop=True)
    # macOS stores accents apart, which would make two patients or two classes of one.
    for header in table.select_dtypes(exclude="number"):
        table[header] = table[header].str.normalize("NFC")
    return table


@contextmanager
def table_cells(path: Path, is_known: IsKnown) -> Iterator[pd.DataFrame]:
    """A table's stripped text by line number. Errors raised while it is in use name the file.

    `is_known` recognises column names that the caller expects, which helps to find the header.
    """
    read = _read_workbook if path.suffix.lower() in (".xlsx", ".xlsm") else _read_delimited
    with limits.reading(path, TableError, "Save it again as CSV UTF-8 or xlsx."):
        rows = read(path, is_known)
        yield _under_header(pd.DataFrame({i: each.str.strip(_BLANKS) for i, each in rows.items()}))


def _under_header(cells: pd.DataFrame) -> pd.DataFrame:
    header, body = cells.iloc[0], cells.iloc[1:]
    if len(body) and _is_object_row(list(header), list(body.iloc[0])):
        objects, header, body = header, body.iloc[0], body.iloc[1:]
        header = header.where(objects.isin(["Image", ""]), objects + "_" + header)
    header = header[header != ""]
    body = body[header.index]
    for place, name in header[header.duplicated()].items():
        # CellProfiler writes some columns twice.
        if not body[place].equals(body[(header == name).idxmax()]):
            raise TableError(
                f"line {cells.index[0]}: two columns are called {name!r:.80}. The first row of the "
                "table must give each column a name of its own."
            )
    header = header.drop_duplicates()
    body = body[header.index]
    # Tables that were joined end to end repeat their header.
    holds_data = (body != "").any(axis=1) & (body != header).any(axis=1)
    body = (body if holds_data.all() else body[holds_data]).set_axis(list(header), axis=1)
    return body[:-1] if body.size and _ends_in_totals(body) else body


def _is_object_row(row: Sequence[str], below: Sequence[str]) -> bool:
    """CellProfiler heads a table of several kinds of object with their names, as a first row."""
    return "ImageNumber" in below and "Image" in row and "ImageNumber" not in row


def _ends_in_totals(table: pd.DataFrame) -> bool:
    """A patient can be called Sum, so the word is not enough: the row must look like totals too."""
    above, (word, *last) = table[:-1], table.iloc[-1]
    if word.lower().rstrip(":") not in _TOTALS or (above.iloc[:, 0] == word).any():
        return False
    if is_known_header(table.columns[0], ["path"]):
        return True
    if not last:
        return not is_known_header(table.columns[0], _IDS)
    is_sum, lacks_text = [], False
    for cell, (_, column) in zip(last, list(above.items())[1:], strict=True):
        total, values = _numbers(pd.Series([cell])), _numbers(column)
        if total is None:  # Such as a class or a path.
            return False
        if np.isnan(total[0]):
            lacks_text |= values is None and bool((column != "").all())
        elif values is None:
            is_sum.append(total[0] in (len(column), column.nunique()))
        else:
            is_sum.append(math.isclose(total[0], np.nansum(values), rel_tol=1e-3))
    return lacks_text or all(is_sum)


def _numbers(column: pd.Series) -> Floats | None:
    with suppress(TableError):
        return as_numbers(column)
    return None


def _header_position(head: Rows, is_known: IsKnown) -> int:
    """The first row that names the columns in use. Whatever is above it is a title."""
    filled = {
        position: {i for i, cell in enumerate(row) if cell.strip()}
        for position, row in enumerate(head)
        if any(map(str.strip, row))
    }
    if not filled:
        raise ValueError("it is empty")
    widest = max(map(len, filled.values()))
    wide = {position: used for position, used in filled.items() if 2 * len(used) > widest}
    uses = Counter(column for used in wide.values() for column in used)
    # R and pandas leave the first column unnamed.
    needed = set(sorted(column for column, count in uses.items() if 2 * count > len(wide))[1:])
    known = {at for at in filled if _names_known_column(head[at], head, is_known)}
    complete = {at for at, used in wide.items() if needed <= used}
    first = min(known & complete or known & wide.keys() or complete or wide)
    # Data under a header that is too short must not take its place.
    if first not in known:
        first = min((at for at in known if at < first), default=first)
    return first - 1 if first and _is_object_row(head[first - 1], head[first]) else first


def _names_known_column(row: Sequence[str], head: Rows, is_known: IsKnown) -> bool:
    """A word that different rows have in one column is data, such as "case" beside "control"."""
    return any(
        is_known(cell.strip()) and all(other == row for other in head if cell in other[i : i + 1])
        for i, cell in enumerate(row)
        if not cell[:1].isdigit()  # Most cells of a wide table, which this spares the patterns.
    )


def _read_delimited(path: Path, is_known: IsKnown) -> pd.DataFrame:
    text = limits.decode(limits.read_bytes(path)).replace(
        "\0", ""
    )  # Fixed-width exports pad with it.
    lines = list(islice(io.StringIO(text[: 2**22], newline=""), _HEAD))
    sample = "".join(line for line in lines if line.strip())[: 2**14]
    if not sample:
        raise ValueError("it is empty")
    separator = _separator(sample)
    spaced = separator != "\t"
    try:
        head = list(csv.reader(lines, delimiter=separator, skipinitialspace=spaced))
    except csv.Error as error:
        raise ValueError(error) from error
    width = max(map(len, head))
    limits.require_table_shape(max(text.count("\n"), text.count("\r")), width)
    if text.count(separator) > limits.MAX_VALUES:  # A line after the head may be of any width.
        raise limits.TooLarge(limits.MAX_VALUES, "cells")
    start = _header_position(head, is_known)
    cells = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        names=range(width),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=spaced,
    )[start:].fillna("")
    cells.index += 1
    for _, beyond in cells.iloc[:, len(head[start]) :].items():
        if len(extra := beyond[beyond.str.strip() != ""]):
            raise TableError(
                f"line {extra.index[0]}: {extra.iloc[0]!r:.80} is beyond the last column "
                f"of the header. Name that column, or put quotes round cells with {separator!r}."
            )
    return cells


def _separator(sample: str) -> str:
    if not set(sample) & set(";\t|"):
        return ","
    from clevercsv import Detector  # Slow to import.

    dialect = Detector().detect(sample, delimiters=list(",;\t|"))
    # Only the separator is taken: the backslash of a Windows path can pass for an escape.
    return (dialect and dialect.delimiter) or ","


def _read_workbook(path: Path, is_known: IsKnown) -> pd.DataFrame:
    """The first visible sheet with a known column, or else the first with two rows of cells."""
    tables = []
    for rows in visible_sheets(path):
        if any(rows[:_HEAD]):
            start = _header_position(rows[:_HEAD], is_known)
            lines = range(start + 1, len(rows) + 1)
            tables.append(pd.DataFrame(rows[start:], lines).fillna("").astype(str))
            if any(is_known(cell.strip()) for cell in rows[start]):
                return tables[-1]
    if not tables:
        raise ValueError("it is empty")
    return max(tables, key=lambda table: min(table.shape) > 1)
