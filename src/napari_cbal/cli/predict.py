"""The command that scores regions."""

from pathlib import Path

import click

import napari_cbal as cbal
from napari_cbal.cli.console import PATH, progress_bar


@click.command(epilog="Example: cbal predict prostate.cbal --out scores.csv")
@click.argument("project", type=PATH)
@click.option("-o", "--out", type=PATH, default="scores.csv", help="The table to write.")
def predict(project: Path, out: Path) -> None:
    """Score every region of PROJECT."""
    from napari_cbal.exchange.table_output import write_table

    with cbal.Project.open(project) as opened, progress_bar("Scoring") as progress:
        scores = opened.predict(progress=progress)
    write_table(scores, out)
    click.echo(f"Wrote the scores of {len(scores):,} regions to {out}.")
