"""How well tissue and artefacts are found, and what that costs.

python -m tests.benchmarks.tissue [cohorts pens drawn_ink focus other_stains cost]
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tifffile
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.data import immunohistochemistry

import napari_cbal as cbal
from napari_cbal.features.sets.default import DEFAULT as FAST
from napari_cbal.slides.tissue.first_detector import tissue_mask
from napari_cbal.slides.tissue.survey import Kind, survey
from tests.benchmarks.cohorts import folder_of, read_truth
from tests.slides.files import write_tiff

COHORTS = (
    "breast-sections",
    "breast-patients",
    "colon-textures",
    "lymph-nodes",
    "prostate-biopsies",
    "prostate-second-lab",
)
INKS = {
    "black": (25, 25, 25),
    "grey": (100, 100, 105),
    "blue": (25, 55, 175),
    "light blue": (110, 165, 225),
    "green": (20, 110, 90),
    "light green": (90, 190, 140),
    "red": (205, 25, 45),
    "orange": (240, 130, 25),
    "yellow": (235, 220, 50),
    "brown": (120, 70, 35),
    "violet": (125, 45, 185),
    "purple": (110, 40, 130),
    "pink": (235, 65, 160),
}


def grid_of(cohort):
    settings = json.loads((folder_of(cohort) / "grid.json").read_text())
    return cbal.Grid(settings["region_um"], settings["um_per_px"])


def surveyed(pixels, grid, um_per_px=4):
    with TemporaryDirectory() as scratch:
        jpeg = {"compression": "jpeg", "compressionargs": {"level": 90}}
        path = write_tiff(Path(scratch) / "a.tif", pixels, um_per_px, (1,), **jpeg)
        return survey(cbal.open_slide(path), grid)


def sections():
    for path in sorted((folder_of("breast-sections") / "slides").iterdir())[::3]:
        yield tifffile.imread(path, level=0)


def shares_of(mask, side):
    return np.asarray(Image.fromarray(mask.astype(np.uint8) * 255).reduce(side)) / 255


def cohorts():
    """What becomes of the labelled regions, and how much unlabelled glass is taken."""
    rows = []
    for cohort in COHORTS:
        truth, glass = read_truth(cohort).query("label != 'empty'"), 0
        for name, cells in truth.groupby("slide"):
            slide = cbal.open_slide(folder_of(cohort) / "slides" / f"{name}.tif")
            kinds = survey(slide, grid_of(cohort)).kinds
            truth.loc[cells.index, "kind"] = kinds[cells.row, cells.col]
            kinds[cells.row, cells.col] = Kind.GLASS
            glass += (kinds == Kind.TISSUE).sum()
        lost, tumour = truth.kind != Kind.TISSUE, truth.tumour
        counts = (truth.kind == Kind.GLASS).sum(), (truth.kind > Kind.TISSUE).sum()
        rows.append((cohort, len(truth), *counts, (lost & tumour).sum(), glass))
    columns = ["cohort", "regions", "as glass", "as artefacts", "tumour lost", "glass taken"]
    return pd.DataFrame(rows, columns=columns)


def pens():
    """The pictures with true masks, at 20 µm a pixel. A region is inked if a tenth of it is.

    Those masks miss faint strokes on the glass, so clean tissue is what is stained, has no ink in
    the mask, and lies in a piece at least 1 mm wide.
    """
    rows = []
    for colour in ("black", "green", "red"):
        path = folder_of("pen") / f"pen_{colour}.png"
        ink = shares_of(np.asarray(Image.open(path.with_stem(f"{path.stem}_mask"))) > 0, 6)
        stained = shares_of(np.ptp(np.asarray(Image.open(path)), axis=-1) > 20, 6) > 0.5
        clean = ndimage.binary_opening(stained & (ink < 0.5), np.ones((8, 8))) & (ink == 0)
        stays = survey(cbal.open_slide(path, 20), cbal.Grid()).kinds == Kind.TISSUE
        rows.append(
            (colour, *(m.sum() for m in (ink > 0.1, stays[ink > 0.1], clean, stays[clean])))
        )
    return pd.DataFrame(rows, columns=["pen", "inked", "inked kept", "clean", "clean kept"])


def drawn_ink():
    """Synthetic strokes 500 µm wide, across real sections and the glass beside them."""
    random, rows = np.random.default_rng(0), []
    for pixels in sections():
        pixels = np.pad(pixels, ((0, 0), (300, 0), (0, 0)), constant_values=242)
        tissue = surveyed(pixels, cbal.Grid()).kinds == Kind.TISSUE
        for name, colour in INKS.items():
            stroke = Image.new("L", pixels.shape[1::-1])
            row, col = random.choice(np.argwhere(tissue)) * 30
            ImageDraw.Draw(stroke).line([(20, random.integers(len(pixels))), (col, row)], 255, 125)
            cover = ndimage.uniform_filter(np.asarray(stroke), 9)
            inked = pixels.copy()
            under = cover > 0
            inked[under] = pixels[under] * (np.array(colour) / 242) ** (cover[under, None] / 255)
            stays = surveyed(inked, cbal.Grid()).kinds == Kind.TISSUE
            ink = shares_of(cover > 127, 30)
            groups = ink > 0.1, tissue & (ink == 0)
            rows.append((name, *(n for group in groups for n in (group.sum(), stays[group].sum()))))
    table = pd.DataFrame(rows, columns=["ink", "inked", "inked kept", "clean", "clean kept"])
    return table.groupby("ink", sort=False).sum().reset_index()


def focus():
    """A square of 2.4 mm in each section is blurred."""
    rows = []
    for pixels in sections():
        tissue = surveyed(pixels, cbal.Grid()).kinds == Kind.TISSUE
        middle = ndimage.uniform_filter(tissue.astype(float), 20, mode="constant").argmax()
        top, left = (max(0, at - 10) for at in np.unravel_index(middle, tissue.shape))
        inside = np.zeros_like(tissue)
        inside[top : top + 20, left : left + 20] = True
        box = np.s_[top * 30 : (top + 20) * 30, left * 30 : (left + 20) * 30]
        for sigma_um in (4, 6, 8, 12, 24):
            blurred = pixels.copy()
            blurred[box] = ndimage.gaussian_filter(pixels[box], sigma_um / 4, axes=(0, 1))
            stays = surveyed(blurred, cbal.Grid()).kinds == Kind.TISSUE
            groups = tissue & inside, tissue & ~inside
            rows.append((sigma_um, *(n for g in groups for n in (g.sum(), stays[g].sum()))))
    table = pd.DataFrame(rows, columns=["sigma_um", "blurred", "kept", "sharp", "sharp kept"])
    return table.groupby("sigma_um").sum().reset_index()


def other_stains():
    """Tissue in other colours must not pass for ink. All but the last are recoloured sections."""
    pixels = next(sections())
    density = -np.log(np.minimum((pixels + 1.0) / 243, 1))
    looks = {
        "as it is": pixels,
        "grey": pixels.mean(axis=-1, keepdims=True).repeat(3, axis=-1),
        "blue and red swapped": pixels[..., ::-1],
        "blue, as in a trichrome": pixels[..., [1, 0, 2]],
        "haematoxylin alone": 242 * np.exp(-density[..., :1] * [1.2, 1.1, 0.5]),
        "twice as dense": 242 * np.exp(-2 * density),
        "faded to 12%": 242 * np.exp(-0.12 * density),
        "all out of focus": ndimage.gaussian_filter(pixels, 3, axes=(0, 1)),
    }
    found = {name: surveyed(look.astype(np.uint8), cbal.Grid()) for name, look in looks.items()}
    found["DAB"] = surveyed(np.tile(immunohistochemistry(), (6, 6, 1)), cbal.Grid(), 0.5)
    rows = {name: np.bincount(each.kinds.ravel(), minlength=6) for name, each in found.items()}
    return pd.DataFrame(rows, index=[kind.name.lower() for kind in Kind]).T.reset_index()


def cost():
    """CPU-seconds to find tissue, and to read and describe it with the fast features."""
    rows = []
    with TemporaryDirectory() as scratch:
        inked = max(sections(), key=np.size)
        inked[1000:1125] = inked[1000:1125] * (np.array(INKS["green"]) / 242)
        jpeg = {"compression": "jpeg", "compressionargs": {"level": 90}}
        cases = {
            "a section with ink": [write_tiff(Path(scratch) / "a.tif", inked, 4, (1,), **jpeg)]
        }
        cases |= {name: sorted((folder_of(name) / "slides").iterdir())[:6] for name in COHORTS[:5]}
        for name, paths in cases.items():
            for grid in {cbal.Grid(), grid_of(name) if name in COHORTS else cbal.Grid()}:
                times = np.sum([_times(path, grid) for path in paths], axis=0)
                rows.append((name, grid.region_um, *times, times[2:].sum() / times[:2].sum()))
    steps = "first detector", "then features", "detector", "then features"
    return pd.DataFrame(rows, columns=["slides", "region_um", *steps, "now / before"]).round(3)


def _times(path, grid):
    """Each run opens the slide anew, so that it has no tiles but those it decodes itself."""
    cells = np.nonzero(tissue_mask(cbal.open_slide(path), grid))

    def run(detector):
        slide, start = cbal.open_slide(path), time.process_time()
        detector(slide, grid)
        found = time.process_time()
        FAST.describe(slide, grid, *cells)
        return found - start, time.process_time() - found

    return np.min([[*run(tissue_mask), *run(survey)] for _ in range(5)], axis=0)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("cohorts", "pens", "drawn_ink", "focus", "other_stains", "cost"):
        print(globals()[part]().to_string(index=False), end="\n\n", flush=True)
