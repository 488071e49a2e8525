"""Tables as spreadsheets and QuPath save them: CSV, TSV and xlsx."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_cbal.exchange.tables.files import read_cells
from napari_cbal.exchange.tables.numbers import with_numbers

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Every cell as stripped text, so that an id such as 007 stays what it is.

    A title above the header, blank rows, a last row of totals and unnamed columns are left out.
    """
    return read_cells(Path(path).expanduser(), lambda name: False).reset_index(drop=True)


def read_measurements(
    path: str | os.PathLike[str], text_columns: Iterable[str] = ()
) -> pd.DataFrame:
    """A table whose numeric columns are floats, NaN where a value is missing.

    Columns of words stay text. So do the `text_columns` that the table has: they are found
    whatever their letter case, and come back spelled as they were asked for.
    """
    path = Path(path).expanduser()
    asked = {name.strip().casefold(): name for name in text_columns}
    cells = read_cells(path, lambda name: name.casefold() in asked)
    for folded, name in asked.items():
        if name not in cells:
            alike = [column for column in cells if column.casefold() == folded]
            cells = cells.rename(columns=dict.fromkeys(alike[:1], name))
        if name in cells:  # macOS stores accents apart, which would make two patients of one.
            cells[name] = cells[name].str.normalize("NFC")
    return with_numbers(path, cells, text=asked.values()).reset_index(drop=True)
