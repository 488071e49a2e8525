import numpy as np
import pytest
from scipy import ndimage

from napari_cbal.core.grid import Grid
from napari_cbal.features.kernels.smoothing import softened
from napari_cbal.features.sets.default import DEFAULT
from napari_cbal.features.sets.detailed import QUICK
from napari_cbal.slides.opening import open_slide
from napari_cbal.slides.regions import read_regions
from napari_cbal.slides.synthetic.demo_cohort import synthetic_slide
from napari_cbal.slides.tissue.colour import colour_table, in_standard_colours, is_faded, recoloured
from napari_cbal.slides.tissue.survey import survey
from tests.slides.files import WIDE_GAMUT, in_wide_gamut, write_tiff

LOOKS = {
    "a cooler lamp": lambda pixels: pixels * [0.94, 1, 1.03],
    "a darker scanner": lambda pixels: 242 * (pixels / 242) ** 1.25,
    "faded": lambda pixels: 242 * (pixels / 242) ** 0.5,
    "a bluer stain": lambda pixels: 242 * (pixels / 242) ** [1.25, 1, 0.9],
}


@pytest.fixture(scope="module")
def section():
    return synthetic_slide()[0][::2, ::2]


def standard(path, pixels, **tags):
    slide = open_slide(write_tiff(path, pixels, 4, (1,), compression=None, **tags))
    return in_standard_colours(slide, Grid(), pixels).astype(int)


@pytest.mark.parametrize("look", LOOKS)
def test_scans_of_one_section_come_out_alike(tmp_path, section, look):
    changed = LOOKS[look](section).round().astype(np.uint8)
    difference = standard(tmp_path / "a.tif", section) - standard(tmp_path / "b.tif", changed)
    assert abs(difference).mean() < 0.25 * abs(changed.astype(int) - section).mean()


def test_a_scanners_colour_profile_is_applied(tmp_path, section):
    wide, expected = in_wide_gamut(section), standard(tmp_path / "a.tif", section)
    applied = standard(tmp_path / "b.tif", wide, iccprofile=WIDE_GAMUT)
    ignored = standard(tmp_path / "c.tif", wide)
    assert abs(applied - expected).mean() < 0.3 * abs(ignored - expected).mean()
    damaged = standard(tmp_path / "d.tif", wide, iccprofile=WIDE_GAMUT[:150])
    np.testing.assert_array_equal(damaged, ignored)


def test_ink_does_not_change_the_colours_of_the_tissue(tmp_path, section):
    inked = section.copy()
    inked[300:390] = inked[300:390] * [0.1, 0.2, 0.7]
    difference = standard(tmp_path / "a.tif", section) - standard(tmp_path / "b.tif", inked)
    assert abs(difference[:300]).mean() < 2


@pytest.mark.parametrize("colour", [(240, 240, 240), (220, 150, 200)])
def test_a_slide_of_one_colour_stays_as_it_is(tmp_path, colour):
    pixels = np.full((90, 90, 3), colour, np.uint8)
    assert (standard(tmp_path / "a.tif", pixels) == pixels).all()


def test_jpeg_noise_on_a_faded_slide_hardly_moves_the_quick_features(tmp_path, section):
    jpeg = {"compression": "jpeg", "compressionargs": {"level": 85}}
    faded = (242 * (section / 242) ** 0.35).round().astype(np.uint8)
    slides = [
        open_slide(write_tiff(tmp_path / f"{name}.tif", pixels, 4, (1,), **jpeg))
        for name, pixels in (("usual", section), ("faded", faded))
    ]
    assert [is_faded(slide, Grid()) for slide in slides] == [False, True]
    cells = np.nonzero(survey(slides[0], Grid()).percents == 100)

    def drift(describe):
        before, after = map(describe, slides)
        return np.mean(abs((after - before).mean(0)) / (before.std(0) + 1e-3))

    def unsoftened(slide):
        pixels = recoloured(read_regions(slide, Grid(), *cells)[0], colour_table(slide, Grid()))
        return DEFAULT.describe_pixels(pixels)

    assert drift(lambda slide: QUICK.describe(slide, Grid(), *cells)) < 0.8 * drift(unsoftened)


def test_softening_is_a_binomial_blur():
    pixels = np.random.default_rng(0).integers(256, size=(2, 9, 9, 3), dtype=np.uint8)
    weights = np.outer([1, 2, 1], [1, 2, 1])[None, :, :, None] / 16
    expected = ndimage.correlate(pixels.astype(float), weights, mode="nearest")
    np.testing.assert_array_equal(softened(pixels), np.floor(expected + 0.5))
