"""Turn the public IDC patch folders into a cohort that the benchmarks can read.

The patches are those of Cruz-Roa et al. 2014 and Janowczyk and Madabhushi 2016, named
PATIENT_idx5_xX_yY_classC.png. Each patient's are put back in place on plain glass.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from PIL import Image

PATCH_PX = 50
UM_PER_PX = 4.0  # Nominal: the set gives none.
GLASS = 242
NAME = re.compile(r"(?P<patient>\d+)_idx5_x(?P<x>\d+)_y(?P<y>\d+)_class(?P<tumour>[01])\.png")


def write_cohort(patches, out, patients=None, per_patient=None, seed=0):
    found = (
        {"file": path, **match.groupdict()}
        for path in sorted(patches.rglob("*.png"))
        if (match := NAME.fullmatch(path.name))
    )
    table = pd.DataFrame(found, columns=["file", *NAME.groupindex])
    if patients:
        table = table[table.patient.isin(patients)]
    if table.empty:
        raise SystemExit(f"{patches} holds no such IDC patches.")
    table = table.assign(
        slide="p" + table.patient,
        row=table.y.astype(int) // PATCH_PX,
        col=table.x.astype(int) // PATCH_PX,
        label=table.tumour.map({"1": "tumour", "0": "benign"}),
    ).drop_duplicates(["slide", "row", "col"])  # Some archives hold every patch twice.
    if per_patient:
        table = table.sample(frac=1, random_state=seed).groupby("slide").head(per_patient)

    (out / "slides").mkdir(parents=True)
    for slide, cells in table.groupby("slide"):
        write_slide(cells, out / "slides" / f"{slide}.tif")
    slides = table.slide.drop_duplicates().sort_values()
    cohort = pd.DataFrame({"path": "slides/" + slides + ".tif", "patient": slides})
    cohort.to_csv(out / "cohort.csv", index=False)
    truth = table[["slide", "row", "col", "label"]].sort_values(["slide", "row", "col"])
    truth.to_csv(out / "truth.csv", index=False)
    grid = {"region_um": PATCH_PX * UM_PER_PX, "um_per_px": UM_PER_PX}
    (out / "grid.json").write_text(json.dumps(grid))


def write_slide(cells, path):
    shape = (cells.row.max() + 1) * PATCH_PX, (cells.col.max() + 1) * PATCH_PX, 3
    pixels = np.full(shape, GLASS, np.uint8)
    for cell in cells.itertuples():
        with Image.open(cell.file) as image:
            patch = np.asarray(image.convert("RGB"))  # Smaller at a section's edge.
        top, left = cell.row * PATCH_PX, cell.col * PATCH_PX
        pixels[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
    tifffile.imwrite(
        path,
        pixels,
        tile=(256, 256),
        compression="jpeg",
        compressionargs={"level": 95},
        resolution=(1e4 / UM_PER_PX,) * 2,
        resolutionunit="CENTIMETER",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patches", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--patients", nargs="+", help="Only these patients.")
    parser.add_argument("--per-patient", type=int, help="Keep so many patches, drawn at random.")
    write_cohort(**vars(parser.parse_args()))
