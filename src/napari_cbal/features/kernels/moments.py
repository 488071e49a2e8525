"""Moments of a plane, and of the detail that it holds at one scale."""

import math

import numpy as np

from napari_cbal.records.arrays import Floats, Pixels
from napari_cbal.records.compiled import kernel

MOMENTS = ("mean", "spread", "skew")
DETAIL = ("evenness", "skew", "locus")


def moments(plane: Pixels) -> Floats:
    """Mean, standard deviation and skewness of each image. Flat images have no skew."""
    out = np.empty((len(plane), len(MOMENTS)), np.float32)
    _moments(plane.reshape(len(plane), -1), out)
    return out


def detail_shape(finer: Floats, coarser: Floats) -> Floats:
    """`DETAIL` of the difference between two smoothings, all free of the stain's strength.

    Evenness is mean size over root mean square: low where a few edges hold all the detail. Skew
    tells stained spots from holes. Locus is positive where the detail lies in well-stained parts.
    """
    n = len(finer)
    out = np.empty((n, len(DETAIL)), np.float32)
    _detail_shape(finer.reshape(n, -1), coarser.reshape(n, -1), out)
    return out


@kernel(exact=True)
def _moments(images: Pixels, out: Floats) -> None:
    size = images.shape[1]
    for n in range(len(images)):
        first = second = third = np.int64(0)
        for i in range(size):
            value = np.int64(images[n, i])
            first += value
            second += value * value
            third += value * value * value
        mean = first / size
        variance = second / size - mean * mean
        cubes = third / size - 3 * mean * variance - mean * mean * mean
        out[n, 0] = mean
        out[n, 1] = math.sqrt(variance)
        out[n, 2] = cubes / (variance * math.sqrt(variance)) if variance > 0 else 0.0


@kernel(exact=False)
def _detail_shape(finer: Floats, coarser: Floats, out: Floats) -> None:
    size = finer.shape[1]
    for n in range(len(finer)):
        total = sizes = squares = cubes = overlap = background = np.float32(0)
        for i in range(size):
            total += coarser[n, i]
        mean = total / np.float32(size)
        for i in range(size):
            detail, level = finer[n, i] - coarser[n, i], coarser[n, i] - mean
            sizes += abs(detail)
            squares += detail * detail
            cubes += detail * detail * detail
            overlap += abs(detail) * level
            background += level * level
        # The constants, under one grey level, keep blank regions from magnifying their noise.
        rms = math.sqrt(squares / size + 0.1)
        out[n, 0] = (sizes / size + 0.25) / rms
        out[n, 1] = math.asinh(cubes / size / (rms * rms * rms))
        out[n, 2] = overlap / size / rms / math.sqrt(background / size + 1)
