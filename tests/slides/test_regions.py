import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_cbal.core.grid import Grid
from napari_cbal.slides.formats.tiff_level import TiffLevel
from napari_cbal.slides.opening import open_slide
from napari_cbal.slides.regions import read_regions
from napari_cbal.slides.tissue.survey import survey
from tests.slides.files import (
    area_mean,
    difference,
    picture,
    resized,
    spoil_tile,
    write_tiff,
    write_zarr,
)
from tests.slides.vendor_files import write_philips

NOISE = np.random.default_rng(0).integers(0, 256, (333, 290, 3), np.uint8)


def all_cells(slide, grid):
    return np.indices(grid.shape(slide.shape_px, slide.um_per_px)).reshape(2, -1)


@pytest.fixture(scope="module", params=[{}, {"tile": None, "rowsperstrip": 1}], ids=str)
def noise_file(request, tmp_path_factory):
    return write_tiff(tmp_path_factory.mktemp("noise") / "a.tif", NOISE, **request.param)


@given(
    um_per_px=st.sampled_from([4, 2, 0.499, 0.2527]) | st.floats(0.2, 3.9) | st.floats(4.1, 9),
    region_um=st.sampled_from([32, 50, 120]),
    places=st.lists(st.tuples(st.floats(-0.1, 1.2), st.floats(-0.1, 1.2)), min_size=1, max_size=6),
)
def test_each_pixel_is_the_mean_of_its_footprint(noise_file, um_per_px, region_um, places):
    grid = Grid(region_um=region_um)
    cells = np.floor(np.array(places) * grid.shape(NOISE.shape[:2], um_per_px)).astype(int)
    pixels, readable = read_regions(open_slide(noise_file, um_per_px), grid, *cells.T)
    step = grid.side_px(um_per_px) / grid.region_px
    expected = [area_mean(NOISE, step, grid.region_px, *cell) for cell in cells]
    assert difference(pixels, expected).max() < 0.6
    assert readable.all()


def test_no_regions(noise_file):
    pixels, readable = read_regions(open_slide(noise_file), Grid(), *np.zeros((2, 0), int))
    assert (pixels.shape, readable.shape) == ((0, 30, 30, 3), (0,))


@pytest.mark.parametrize(
    ("um_per_px", "factors"), [(0.5, (1, 4)), (0.5, (1, 2.7, 5.3)), (0.8, (1,)), (1.25, (1, 2))]
)
def test_any_scanner_and_pyramid_give_the_same_regions(tmp_path, um_per_px, factors):
    tissue = resized(picture(150, 120), (1200, 960))  # at 0.5 µm
    scan = resized(tissue, (round(600 / um_per_px), round(480 / um_per_px)))
    slide = open_slide(write_tiff(tmp_path / "a.tif", scan, um_per_px, factors))
    cells = all_cells(slide, Grid())
    expected = [area_mean(tissue, 8, 30, *cell) for cell in cells.T]
    assert len(expected) == 20
    assert difference(read_regions(slide, Grid(), *cells)[0], expected).mean() < 1


def test_only_needed_tiles_of_the_best_level_are_decoded_and_once(tmp_path, monkeypatch):
    path = write_tiff(tmp_path / "a.tif", picture(1024, 1024), 1, (1, 2, 8))
    decoded, original = [], tifffile.TiffPage.decode.func

    def counting(page):
        def decode(data, index, **options):
            decoded.append((page.index, index))
            return original(page)(data, index, **options)

        return decode

    monkeypatch.setattr(tifffile.TiffPage, "decode", property(counting))
    read_regions(open_slide(path), Grid(), np.array([0, 0, 7]), np.array([0, 1, 0]))
    assert decoded == [(1, 0), (1, 1), (1, 48), (1, 56)]


def test_memory_does_not_follow_the_pixels_decoded(tmp_path):
    slide = open_slide(
        write_tiff(
            tmp_path / "a.tif", np.full((4800, 4800, 3), 99, np.uint8), 0.25, tile=(256, 256)
        )
    )
    read_regions(slide, Grid(), np.array([0]), np.array([0]))
    tracemalloc.start()
    pixels, _ = read_regions(slide, Grid(), *all_cells(slide, Grid()))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (pixels == 99).all()
    assert peak_bytes < 5e6


@pytest.mark.parametrize("fault", ["jpeg", "jpeg middle", "zlib", "zarr", "openslide"])
def test_a_corrupt_tile_spoils_only_the_regions_that_touch_it(tmp_path, fault):
    pixels, side = (NOISE if fault == "jpeg middle" else picture())[:256, :256], 64
    if fault == "zarr":
        pixels, side = picture(512, 512), 256
        path = write_zarr(tmp_path / "a.zarr", np.moveaxis(pixels, -1, 0))
    elif fault == "openslide":
        path, side = write_philips(tmp_path / "a.tiff", pixels), 128
    else:
        path = write_tiff(tmp_path / "a.tif", pixels, compression=fault.split()[0])
    slide = open_slide(path, um_per_px=4)
    rows, cols = all_cells(slide, Grid())
    sound, _ = read_regions(slide, Grid(), rows, cols)

    if fault == "zarr":
        (path / "0" / "0.0.4").write_bytes(b"noise")
    else:
        spoil_tile(path, 1, **({"start": 0.3, "stop": 0.8} if fault == "jpeg middle" else {}))
    slide = open_slide(path, um_per_px=4)
    found, readable = read_regions(slide, Grid(), rows, cols)
    touches = (rows * 30 < side) & (cols * 30 < 2 * side) & (cols * 30 + 30 > side)
    np.testing.assert_array_equal(readable, ~touches)
    np.testing.assert_array_equal(found[readable], sound[readable])
    assert (slide.levels[0].compute()[:side, side : 2 * side] == 255).all()


def test_features_decode_no_tile_that_the_survey_has(tmp_path, monkeypatch):
    path = write_tiff(tmp_path / "a.tif", NOISE, 4, (1,))
    cells = np.nonzero(np.ones((9, 9)))
    expected, slide = read_regions(open_slide(path), Grid(), *cells)[0], open_slide(path)
    survey(slide, Grid())
    monkeypatch.setattr(TiffLevel, "_read", lambda *_: pytest.fail("decoded again"))
    assert (read_regions(slide, Grid(), *cells)[0] == expected).all()


def test_a_file_that_was_replaced_is_parsed_again(tmp_path):
    for side in (100, 120):
        path = write_tiff(tmp_path / "a.tif", NOISE[:side, :side], 4, (1,))
        assert open_slide(path).shape_px == (side, side)
