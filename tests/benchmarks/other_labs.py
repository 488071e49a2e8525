"""What other scanners and stains do to the called area, and which slides are flagged as unlike.

python -m tests.benchmarks.other_labs [colours flags second_lab] [--features NAME] [--seed N]
"""

import argparse
import warnings
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from skimage import data

import napari_cbal as cbal
from tests.benchmarks.cohorts import CELL, folder_of, read_truth, regions_in
from tests.benchmarks.tissue import grid_of
from tests.slides.files import WIDE_GAMUT, in_wide_gamut, write_tiff

COOL, WARM = np.array([0.94, 1, 1.03]), np.array([1.03, 1, 0.94])


def _denser(by):
    return lambda pixels: 242 * (pixels / 242) ** np.array(by)


def _stain_alone(gains):
    return lambda pixels: np.where(pixels.min(-1, keepdims=True) < 225, pixels * gains, pixels)


LOOKS = {
    "as scanned": lambda pixels: pixels,
    "gamma 1.25": _denser(1.25),
    "gamma 0.8": _denser(0.8),
    "faded to half": _denser(0.5),
    "red -6%, blue +3%": lambda pixels: pixels * COOL,
    "red +3%, blue -6%": lambda pixels: pixels * WARM,
    "red -6%, blue +3%, glass unchanged": _stain_alone(COOL),
    "red +3%, blue -6%, glass unchanged": _stain_alone(WARM),
    "stain absorbs 20% more red": _denser([1.2, 1, 0.9]),
    "stain absorbs 20% more blue": _denser([0.9, 1, 1.2]),
    "blurred by 6 µm": lambda pixels: ndimage.gaussian_filter(pixels, 1.5, axes=(0, 1)),
    "a blue stain": lambda pixels: pixels[..., [1, 0, 2]],
}


@contextmanager
def taught(cohort, share, options):
    """A model from 120 answers on a share of the slides, the other slides, and a scratch folder."""
    truth, random = read_truth(cohort), np.random.default_rng(options.seed)
    patients = random.permutation(np.unique(truth.patient))
    is_taught = truth.patient.isin(patients[: round(share * len(patients))])
    known = truth[is_taught]
    files, others = (
        [folder_of(cohort) / "slides" / f"{name}.tif" for name in np.unique(truth.slide[part])]
        for part in (is_taught, ~is_taught)
    )
    answers = known.set_index(CELL).tumour
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with cbal.Project.create(
            folder / "p.cbal", ["tumour", "other"], grid_of(cohort)
        ) as project:
            project.add_slides(files)
            project.extract_features(options.features)
            for is_tumour, label in (True, "tumour"), (False, "other"):
                first = known[known.tumour == is_tumour].sample(2, random_state=random)
                project.annotate(regions_in(first), label)
            learner = project.learner(seed=options.seed)
            for _ in range(120):
                region = learner.next_region()
                learner.annotate(region, "tumour" if answers.get(tuple(region)) else "other")
            model = cbal.load_model(project.save_model(folder / "m.cbalmodel"))
        yield model, others, folder


def outcome(model, files):
    with model.on(files) as new:
        table = new.summary()
    flagged = table.note.fillna("").str.contains("unlike").sum()
    return len(table), flagged, table.tissue_mm2.sum(), table.mm2_tumour.sum()


def _table(rows):
    columns = ["slides", "flagged", "tissue_mm2", "called_mm2"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).round(1)


def colours(options):
    """Five breast sections in other colours, under a model of the other eight."""
    rows = {}
    with taught("breast-sections", 8 / 13, options) as (model, others, folder):

        def written(name, pixels, um_per_px=4, **tags):
            jpeg = tags | {"compression": "jpeg", "compressionargs": {"level": 92}}
            pixels = np.rint(pixels).clip(0, 255).astype(np.uint8)
            return write_tiff(folder / f"{len(rows)}-{name}.tif", pixels, um_per_px, (1,), **jpeg)

        for name, look in LOOKS.items():
            files = [written(path.stem, look(tifffile.imread(path, level=0))) for path in others]
            rows[name] = outcome(model, files)
        for name, tags in ("with", {"iccprofile": WIDE_GAMUT}), ("without", {}):
            wide = ((p.stem, in_wide_gamut(tifffile.imread(p, level=0))) for p in others)
            files = [written(*each, **tags) for each in wide]
            rows[f"ProPhoto RGB, {name} its profile"] = outcome(model, files)
        dab, photograph = (
            np.tile(p, (6, 6, 1)) for p in (data.immunohistochemistry(), data.astronaut())
        )
        rows["DAB"] = outcome(model, written("dab", dab, 0.5))
        rows["a photograph"] = outcome(model, written("photograph", photograph[:1024, :1024]))
    table = _table(rows)
    return table.assign(ratio=(table.called_mm2 / table.called_mm2.iloc[0]).round(2))


def flags(options):
    """Ordinary slides of unseen patients, under a model of a quarter of them."""
    with taught("breast-patients", 0.25, options) as (model, others, _):
        return _table({"breast-patients": outcome(model, others)})


def second_lab(options):
    """Prostate from a second lab, all of it tumour, beside the first lab's unseen slides."""
    truth = read_truth("prostate-biopsies")
    with taught("prostate-biopsies", 0.6, options) as (model, others, _):
        tumours = [path for path in others if path.stem in set(truth.slide[truth.tumour])]
        return _table(
            {
                "first lab, benign": outcome(model, [p for p in others if p not in tumours]),
                "first lab, tumour": outcome(model, tumours),
                "second lab, tumour": outcome(model, folder_of("prostate-second-lab") / "slides"),
            }
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["colours", "flags", "second_lab"])
    parser.add_argument("--features")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", cbal.CbalWarning)  # The tables count the flags.
    for part in options.parts:
        print(globals()[part](options).to_string(), end="\n\n", flush=True)
