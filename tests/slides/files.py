"""Small slide files for tests, and a slow but plain reference for resampling."""

import imagecodecs
import numpy as np
import tifffile
import zarr
from PIL import Image


def picture(height=300, width=420, seed=0):
    """Smooth, bright colours that JPEG keeps well and in which any shift shows."""
    coarse = np.random.default_rng(seed).integers(70, 250, (height // 12 + 2, width // 12 + 2, 3))
    return resized(coarse.astype(np.uint8), (height, width), Image.Resampling.BICUBIC)


def resized(pixels, shape, method=Image.Resampling.BOX):
    return np.array(Image.fromarray(pixels).resize(shape[::-1], method))


def shrunk(pixels, factor, pad_to=1):
    """A level as a scanner makes it, filled up to a multiple of `pad_to` pixels."""
    small = np.array(Image.fromarray(pixels).reduce(factor))
    padding = [(0, -side % pad_to) for side in small.shape[:2]]
    return np.pad(small, [*padding, (0, 0)], constant_values=244)


def difference(first, second):
    return np.abs(np.asarray(first).astype(float) - np.asarray(second))


def resolution(um_per_px):
    return {"resolution": (1e4 / um_per_px,) * 2, "resolutionunit": "CENTIMETER"}


def write_tiff(path, pixels, um_per_px=4.0, factors=(1,), **options):
    options = {"tile": (64, 64), "compression": "zlib", "metadata": None} | options
    with tifffile.TiffWriter(path) as tiff:
        for factor in factors:
            shape = tuple(int(side / factor) for side in pixels.shape[:2])
            level = pixels if factor == 1 else resized(pixels, shape)
            scale = resolution(um_per_px * factor) if um_per_px else {}
            tiff.write(level, subfiletype=int(factor > 1), **scale, **options)
    return path


WIDE_GAMUT = imagecodecs.cms_profile(  # ProPhoto RGB
    "rgb",
    whitepoint=[0.3457, 0.3585, 1],
    primaries=[0.7347, 0.2653, 1, 0.1596, 0.8404, 1, 0.0366, 0.0001, 1],
    gamma=1.8,
)


def in_wide_gamut(pixels):
    """The numbers that a scanner with that profile would store for these colours."""
    spaces = imagecodecs.cms_profile("srgb"), WIDE_GAMUT
    return imagecodecs.cms_transform(pixels, *spaces, colorspace="rgb", outcolorspace="rgb")


def spoil_tile(path, index, page=0, start=0.0, stop=1.0):
    """Overwrite part of one tile's bytes with noise."""
    with tifffile.TiffFile(path) as tiff:
        offset, count = tiff.pages[page].dataoffsets[index], tiff.pages[page].databytecounts[index]
    with path.open("r+b") as file:
        file.seek(offset + int(start * count))
        file.write(np.random.default_rng(0).bytes(int((stop - start) * count)))


def drop_tiles(path, page, indices):
    """Make a TIFF sparse, as scanners do: no offset and no bytes."""
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("TileOffsets", "TileByteCounts"):
            tag = tiff.pages[page].tags[name]
            tag.overwrite([0 if i in indices else value for i, value in enumerate(tag.value)])


def write_zarr(
    path, data, axes="cyx", version="0.4", scale=0.5, unit="micrometer", array=None, **extra
):
    group = zarr.open_group(path, mode="w", zarr_format=2 if version == "0.4" else 3)
    datasets = []
    for index in range(2):
        level = data[tuple(slice(None, None, 2**index if a in "yx" else 1) for a in axes)]
        chunks = tuple(64 if axis in "yx" else 1 for axis in axes)
        group.create_array(
            str(index), data=level, chunks=chunks, **{"fill_value": 0} | (array or {})
        )
        steps = [scale * 2**index if axis in "yx" else 1 for axis in axes]
        transform = [{"type": "scale", "scale": steps}]
        datasets.append({"path": str(index), "coordinateTransformations": transform})
    kinds = {"c": {"type": "channel"}, "t": {"type": "time"}}
    space = {"type": "space"} | ({"unit": unit} if unit else {})
    described = [{"name": axis} | kinds.get(axis, space) for axis in axes]
    metadata = {"multiscales": [{"axes": described, "datasets": datasets}], **extra}
    group.attrs.update(metadata if version == "0.4" else {"ome": metadata | {"version": version}})
    return path


def area_mean(pixels, step, side, row, col):
    """One region from the definition: each source pixel weighs as much as it overlaps."""

    def weights(cell, length):
        edges = (cell * side + np.arange(side + 1))[:, None] * step
        source = np.arange(length)
        return (np.minimum(edges[1:], source + 1) - np.maximum(edges[:-1], source)).clip(0) / step

    darkness = 255.0 - pixels.transpose(2, 0, 1)
    summed = weights(row, pixels.shape[0]) @ darkness @ weights(col, pixels.shape[1]).T
    return 255 - summed.transpose(1, 2, 0)
