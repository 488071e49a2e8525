"""The table that lists a cohort's slides."""

from dataclasses import dataclass
from pathlib import Path

from napari_cbal.exchange.tables import read_table
from napari_cbal.records.errors import TableError


@dataclass(frozen=True)
class CohortRow:
    """A slide as the user describes it. Whatever is None was left out."""

    path: Path
    name: str | None = None
    patient: str | None = None
    um_per_px: float | None = None


def read_cohort(path: Path) -> list[CohortRow]:
    """Rows of a table with the column `path`, and optionally `slide`, `patient`, `um_per_px`."""
    table = read_table(path).rename(columns=str.lower)
    if "path" not in table:
        raise TableError(
            f"{path} has no column 'path', only {', '.join(table.columns)}. Add one that says "
            "where each slide is."
        )
    try:
        return [
            CohortRow(
                path.parent / row["path"],
                row.get("slide") or None,
                row.get("patient") or None,
                float(row["um_per_px"]) if row.get("um_per_px") else None,
            )
            for row in table.to_dict("records")
        ]
    except ValueError as error:
        raise TableError(f"{path}: um_per_px must be a number ({error}).") from error
