"""Tables out, with text that a spreadsheet will not run."""

from pathlib import Path

import pandas as pd

from napari_cbal.exchange.whole_file import whole_file

_FORMULA_START = r"^([=+\-@\t\r])"


def write_table(table: pd.DataFrame, path: Path) -> None:
    text = table.select_dtypes(["object", "string"]).columns
    safe = table.assign(
        **{name: table[name].replace(_FORMULA_START, r"'\1", regex=True) for name in text}
    )
    with whole_file(path) as draft:
        safe.to_csv(draft, index=False)
