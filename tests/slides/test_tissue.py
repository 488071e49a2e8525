import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw
from scipy import ndimage

from napari_cbal.core.grid import Grid
from napari_cbal.slides.opening import open_slide
from napari_cbal.slides.synthetic.demo_cohort import synthetic_slide
from napari_cbal.slides.tissue.shapes import filled, grown, joined, solid, strokes
from napari_cbal.slides.tissue.survey import FIRST_VERSION, VERSION, Kind, survey
from tests.benchmarks.tissue import pens
from tests.slides.files import picture, spoil_tile, write_tiff

SIDE = 60  # of a default region at 2 µm a pixel


def glass(colour):
    noise = np.random.default_rng(0).normal(0, 2, (8 * SIDE, 10 * SIDE, 3))
    return (np.array(colour) + noise).clip(0, 255).astype(np.uint8)


def cell(pixels, row, col):
    return pixels[row * SIDE : (row + 1) * SIDE, col * SIDE : (col + 1) * SIDE]


def tissue_mask(slide, grid, version=VERSION):
    return survey(slide, grid, version).kinds == Kind.TISSUE


def surveyed(tmp_path, pixels):
    path = write_tiff(tmp_path / "a.tif", pixels.astype(np.uint8), 2, (1,), compression=None)
    return survey(open_slide(path), Grid())


def shares(mask):
    return mask.reshape(len(mask) // SIDE, SIDE, -1, SIDE).mean(axis=(1, 3))


def found_in(tmp_path, pixels, version=VERSION, **options):
    path = write_tiff(tmp_path / "a.tif", pixels, 2, (1, 4), **options)
    return np.argwhere(tissue_mask(open_slide(path), Grid(), version)).tolist()


@pytest.fixture(scope="module")
def section():
    """A synthetic section with 1.9 mm of glass to its left."""
    pixels = synthetic_slide()[0][300:1260]
    return np.hstack(
        [np.broadcast_to(pixels[:, :8].mean((0, 1)).astype("u1"), (960, 960, 3)), pixels]
    )


@pytest.fixture(scope="module")
def clean(section, tmp_path_factory):
    return surveyed(tmp_path_factory.mktemp("clean"), section)


@pytest.mark.parametrize("version", [FIRST_VERSION, VERSION])
@pytest.mark.parametrize("padding", [None, 0, 255])
@pytest.mark.parametrize("colour", [(255,) * 3, (242,) * 3, (195,) * 3, (236, 228, 208)], ids=str)
def test_dense_pale_and_fatty_tissue_stay_and_glass_goes(tmp_path, colour, padding, version):
    pixels = glass(colour)
    cell(pixels, 1, 1)[:] = picture(SIDE, SIDE) * [0.8, 0.5, 0.8]
    cell(pixels, 3, 2)[:] = cell(pixels, 3, 2) * [0.98, 0.9, 0.96]
    fat = cell(pixels, 5, 4)
    fat[20::27] = fat[:, 20::27] = np.array(colour) * [0.85, 0.65, 0.8]
    cell(pixels, 6, 1)[30:32, 30:32] = 60  # dust
    if padding is not None:
        pixels[:, 6 * SIDE + 17 :] = padding
    assert found_in(tmp_path, pixels, version) == [[1, 1], [3, 2], [5, 4]]


@pytest.mark.parametrize("padding", [0, 255])
def test_jpeg_ringing_beside_tissue_and_padding_is_not_tissue(tmp_path, padding):
    pixels = glass((242,) * 3)
    pixels[:, 6 * SIDE + 17 :] = pixels[5 * SIDE + 30 :] = padding
    cell(pixels, 2, 3)[:] = picture(SIDE, SIDE) * [0.7, 0.3, 0.7]
    assert found_in(tmp_path, pixels, compression="jpeg", compressionargs={"level": 75}) == [[2, 3]]


def test_a_region_has_its_share_and_specks_have_none(tmp_path):
    pixels = glass((242,) * 3)
    stained = picture(SIDE, SIDE) * [0.8, 0.5, 0.8]
    for col, width in ((1, 60), (3, 30), (5, 17), (7, 3)):
        cell(pixels, 2, col)[:, :width] = stained[:, :width]
    cell(pixels, 5, 5)[24:36, 24:36] = stained[:12, :12]
    found = surveyed(tmp_path, pixels)
    assert np.argwhere(found.kinds).tolist() == [[2, 1], [2, 3], [2, 5]]
    assert found.percents[2, [1, 3, 5]].tolist() == pytest.approx([100, 50, 28], abs=8)


def test_a_fat_cell_in_dense_tissue_stays_but_as_little_on_glass_goes(tmp_path):
    pixels = glass((242,) * 3)
    pixels[: 5 * SIDE, : 5 * SIDE] = picture(5 * SIDE, 5 * SIDE) * [0.8, 0.5, 0.8]
    for col in (2, 7):
        cell(pixels, 2, col)[:] = 242
        cell(pixels, 2, col)[5:7, 4:44] = 225, 195, 220
    found = surveyed(tmp_path, pixels)
    assert found.kinds[2, [2, 7]].tolist() == [Kind.TISSUE, Kind.GLASS]


_Y, _X = np.ogrid[:960, :2760]
LIGHTS = {
    "a gradient": (1 - 0.25 * _X / 2760)[..., None],
    "vignetting": (1 - 0.1 * ((_Y % 500 / 250 - 1) ** 2 + (_X % 500 / 250 - 1) ** 2))[..., None],
    "stripes": (1 - 0.06 * (_X // 470 % 2))[..., None],
    "a dim lamp": 0.54,
    "yellow mountant": np.array([0.93, 0.88, 0.74]),
    "a blue lamp": np.array([0.83, 0.89, 0.98]),
}


@pytest.mark.parametrize("light", LIGHTS)
def test_glass_is_glass_in_any_light(tmp_path, section, clean, light):
    kinds = surveyed(tmp_path, section * LIGHTS[light]).kinds
    assert not kinds[clean.percents == 0].any()
    assert (kinds[clean.percents > 50] == Kind.TISSUE).all()


@pytest.mark.parametrize(
    "ink",
    [(20, 20, 20), (25, 55, 175), (90, 190, 140), (205, 25, 45), (240, 130, 25), (110, 40, 130)],
    ids=["black", "blue", "green", "red", "orange", "purple"],
)
def test_ink_is_found_on_glass_and_on_tissue(tmp_path, section, clean, ink):
    stroke = Image.new("1", section.shape[1::-1])
    ImageDraw.Draw(stroke).line([(100, 200), (2100, 600)], 1, 200)
    under, inked = np.asarray(stroke), section.copy()
    inked[under] = section[under] * (np.array(ink) / 245)
    kinds = surveyed(tmp_path, inked).kinds
    assert (kinds[shares(under) > 0.15] == Kind.INK).mean() >= 0.95
    assert (kinds == clean.kinds)[shares(under) == 0].mean() >= 0.99


@pytest.mark.parametrize("colour", [(195, 60, 80), (75, 45, 135)], ids=["blood", "lymphocytes"])
def test_blood_and_dense_lymphocytes_are_not_ink(tmp_path, section, colour):
    pixels = section.copy()
    cells = np.random.default_rng(0).uniform(0.7, 1.25, (100, 150, 1)).repeat(4, 0).repeat(4, 1)
    pixels[300:700, 1500:2100] = cells * colour
    assert (surveyed(tmp_path, pixels).kinds[5:11, 25:35] == Kind.TISSUE).all()


def test_a_featureless_pool_of_blood_is_not_ink(tmp_path, section):
    pixels = section.copy()
    pixels[360:600, 1680:1920] = 200, 45, 65
    assert (surveyed(tmp_path, pixels).kinds[6:10, 28:32] == Kind.TISSUE).all()


def test_a_dark_tumour_beside_a_black_stroke_stays(tmp_path, section):
    pixels = section.copy()
    cells = np.random.default_rng(0).uniform(0.8, 1.2, (75, 75, 1)).repeat(4, 0).repeat(4, 1)
    pixels[300:600, 1800:2100] = cells * (100, 55, 100)
    pixels[120:300, 1000:2400] = pixels[120:300, 1000:2400] * 0.1
    kinds = surveyed(tmp_path, pixels).kinds
    assert (kinds[2:5, 17:40] == Kind.INK).all()
    assert (kinds[6:10, 30:35] == Kind.TISSUE).all()


@pytest.mark.parametrize("channels", [[1, 0, 2], [1, 1, 1]], ids=["blue", "grey"])
def test_another_stain_is_not_ink(tmp_path, section, clean, channels):
    kinds = surveyed(tmp_path, section[..., channels]).kinds
    assert (kinds[clean.percents > 50] == Kind.TISSUE).mean() > 0.98


@pytest.mark.parametrize("col", [500, 1830], ids=["on glass", "across tissue"])
def test_the_edge_of_a_coverslip_is_found(tmp_path, section, clean, col):
    pixels = section.copy()
    pixels[:, col : col + 14] = pixels[:, col : col + 14] * 0.2
    kinds = surveyed(tmp_path, pixels).kinds
    assert (kinds[:, col // SIDE] == Kind.EDGE).all()
    assert (np.delete(kinds == clean.kinds, col // SIDE, axis=1)).all()


def test_a_soft_patch_is_left_out_but_a_soft_slide_is_not(tmp_path, section, clean):
    soft, pixels = ndimage.gaussian_filter(section, 4, axes=(0, 1)), section.copy()
    pixels[240:720, 1620:2100] = soft[240:720, 1620:2100]
    blurred = surveyed(tmp_path, pixels).kinds == Kind.BLUR
    assert blurred[4:12, 27:35].mean() >= 0.95
    assert blurred.sum() == blurred[2:14, 25:37].sum() < 70
    assert (surveyed(tmp_path, soft).kinds[clean.percents > 50] == Kind.TISSUE).all()


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14)), st.integers(1, 6))
def test_morphology_agrees_with_scipy(mask, reach):
    square = np.ones((2 * reach + 1,) * 2, bool)
    assert (grown(mask, reach) == ndimage.binary_dilation(mask, square)).all()
    core = ndimage.binary_erosion(mask, square, border_value=1)
    assert (solid(mask, reach) == ndimage.binary_dilation(core, square)).all()
    closed = ndimage.binary_closing(np.pad(mask, 2 * reach), square)
    assert (filled(mask, reach) == closed[2 * reach : -2 * reach, 2 * reach : -2 * reach]).all()


@given(arrays(bool, (2, 9, 12)))
def test_pieces_agree_with_scipy(masks):
    mask, seeds = masks
    numbers = ndimage.label(mask, np.ones((3, 3)))[0]
    assert (joined(mask, seeds) == np.isin(numbers, numbers[seeds & mask])).all()
    sides = [numbers[box].shape for box in ndimage.find_objects(numbers)]
    long = [number for number, box in enumerate(sides, 1) if np.hypot(*box) >= 4]
    assert (strokes(mask, 4) == np.isin(numbers, long)).all()


@pytest.mark.parametrize(
    ("colour", "cells"), [((240,) * 3, 0), ((0,) * 3, 0), ((220, 150, 200), 80)]
)
def test_a_slide_of_one_thing(tmp_path, colour, cells):
    assert len(found_in(tmp_path, glass(colour))) == cells


def test_corrupt_tiles_hide_no_tissue(tmp_path):
    pixels = glass((242,) * 3)
    cell(pixels, 2, 3)[:] = picture(SIDE, SIDE) // 2
    path = write_tiff(tmp_path / "a.tif", pixels, 2, (1, 4))
    spoil_tile(path, 0, page=1)
    assert np.argwhere(tissue_mask(open_slide(path), Grid())).tolist() == [[2, 3]]
    spoil_tile(path, 0, page=0)
    assert tissue_mask(open_slide(path), Grid())[0, 0]


@pytest.mark.parametrize("cohort", ["breast-sections", "breast-patients", "colon-textures"])
def test_real_cohorts(real_data, cohort):
    folder = real_data / cohort
    settings = json.loads((folder / "grid.json").read_text())
    grid = Grid(region_um=settings["region_um"], um_per_px=settings["um_per_px"])
    kept, glass_taken = [], 0
    for name, truth in pd.read_csv(folder / "truth.csv").groupby("slide"):
        mask = tissue_mask(open_slide(folder / "slides" / f"{name}.tif"), grid)
        tissue = truth[truth.label != "empty"]
        kept.append(tissue.assign(kept=mask[tissue.row, tissue.col]))
        glass_taken += mask.sum() - kept[-1].kept.sum()
    kept = pd.concat(kept)
    assert kept.groupby("label").kept.mean().min() > 0.96
    assert kept.kept.mean() > 0.995  # The others are nearly empty squares.
    assert kept.kept[kept.label == "tumour"].all()
    assert glass_taken < 0.01 * len(kept)


def test_real_pens(real_data):
    totals = pens().sum()
    assert totals["inked kept"] <= 0.05 * totals["inked"]
    assert totals["clean kept"] >= 0.99 * totals["clean"]


def test_sharp_glands_with_wide_lumens_are_no_blur(project):
    assert project.quality()[["ink_mm2", "edge_mm2", "blur_mm2"]].sum().sum() == 0
