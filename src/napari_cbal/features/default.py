"""The default feature set."""

import numpy as np

from napari_cbal.features.extractor import Extractor
from napari_cbal.features.haralick import HARALICK, haralick
from napari_cbal.features.intensity import STATISTICS, intensity_statistics
from napari_cbal.features.stains import PLANES, split_planes
from napari_cbal.records.arrays import Floats, Pixels


def _measure(pixels: Pixels) -> Floats:
    planes = split_planes(pixels)
    return np.hstack(
        [intensity_statistics(plane) for plane in planes]
        + [haralick(plane, distance) for plane in planes[3:] for distance in (1, 3)]
    )


_COLUMNS = (
    *(f"{plane} {name}" for plane in PLANES for name in STATISTICS),
    *(f"{plane} {name} {d} px" for plane in PLANES[3:] for d in (1, 3) for name in HARALICK),
)
DEFAULT = Extractor("default", 0, _COLUMNS, _measure)
