"""Tables as text cells under their header."""

from pathlib import Path

import pandas as pd

from napari_cbal.records.errors import TableError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_table(path: Path) -> pd.DataFrame:
    """Every cell as stripped text, so that an id such as 007 stays what it is."""
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise TableError(f"{path} cannot be read as a table ({error}). Save it as CSV.") from error
    return table.rename(columns=str.strip).apply(lambda column: column.str.strip())
