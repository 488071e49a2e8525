"""The sheets of an xlsx file as rows of text."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from napari_cbal.exchange import limits

# These grow with the data, and openpyxl does not open them.
_UNREAD = ("xl/calcChain.xml", "xl/pivotCache/", "xl/externalLinks/")
# What openpyxl lets go of one by one, under each root. It holds the rest of a part whole.
_STREAMED = {"worksheet": "row", "sst": "si"}


def visible_sheets(path: Path) -> Iterator[list[list[str]]]:
    from openpyxl import load_workbook

    with limits.open_zip(path) as archive:
        for name in archive.namelist():
            if not name.startswith(_UNREAD):
                with archive.open(name) as part:
                    _HeldElements().require_few(part)
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # About styles.
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    yield _rows_of(sheet)
    except limits.TooLarge:
        raise
    except Exception as error:  # openpyxl has no error type for a damaged workbook.
        raise ValueError(error) from error


class _HeldElements:
    """Counts the XML elements of one part that openpyxl would have in memory at once."""

    def __init__(self) -> None:
        self._held = self._held_before = self._records = 0
        self._record = ""
        self._parser = expat.ParserCreate()

    def require_few(self, part: IO[bytes]) -> None:
        self._parser.StartElementHandler = self._start_root
        self._parser.EndElementHandler = self._end
        self._parser.EntityDeclHandler = self._refuse_entity
        with suppress(expat.ExpatError, LookupError):  # Such as a picture.
            self._parser.ParseFile(part)

    def _start_root(self, tag: str, attributes: object) -> None:
        prefix, colon, name = tag.rpartition(":")
        if name in _STREAMED:
            self._record = prefix + colon + _STREAMED[name]
        self._parser.StartElementHandler = self._start

    def _start(self, tag: str, attributes: object) -> None:
        if tag == self._record:
            self._held_before = self._held
            self._records += 1
            if self._records > limits.MAX_ROWS:
                raise limits.TooLarge(limits.MAX_ROWS, "rows, or different texts")
        self._held += 1
        if self._held > limits.MAX_ELEMENTS:
            raise limits.TooLarge(limits.MAX_ELEMENTS, "elements in one row, or outside the rows")

    def _end(self, tag: str) -> None:
        if tag == self._record:
            self._held = self._held_before

    def _refuse_entity(self, *declaration: object) -> None:
        raise ValueError("it declares XML entities, which are never expanded")


def _rows_of(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Some writers state them wrongly.
    rows: list[list[str]] = []
    width = 1
    for row in sheet.iter_rows():
        cells = [_cell_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        rows.append(cells)
        width = max(width, len(row))
        limits.require_table_shape(len(rows), width)
    return rows


def _cell_text(cell: Any) -> str:
    """What the spreadsheet shows for an id, and the whole value of any other number."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) is int or (type(value) is float and value.is_integer()):
        padded = set(cell.number_format) == {"0"}
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    return "" if value is None else str(value)
