"""The sets of a new project: a quick first look, and the closer look that fills in behind it.

Both see a slide in standard colours, so that another scanner or a weaker stain changes little.
"""

from dataclasses import replace

import numpy as np

from napari_cbal.core.arrays import Floats, Pixels
from napari_cbal.features.extractor import Extractor
from napari_cbal.features.networks.default_network import NETWORK_COLUMNS, default_network
from napari_cbal.features.sets.default import DEFAULT
from napari_cbal.features.sets.joined import joined
from napari_cbal.features.view import View

CLOSE_PX = 80  # A region of 120 µm then has pixels of 1.5 µm, and a nucleus is five of them wide.


def _measure_closely(pixels: Pixels) -> Floats:
    return np.hstack([DEFAULT.measure(pixels), default_network()(pixels)])


QUICK = replace(DEFAULT, name="quick", version=2, recipe="quick", view=View(standard_colours=True))
_CLOSE = Extractor(
    name="close",
    version=2,
    columns=(*(f"close-up {name}" for name in DEFAULT.columns), *NETWORK_COLUMNS),
    measure=_measure_closely,
    recipe="",
    view=View(CLOSE_PX, standard_colours=True),
    batch_px=6 * CLOSE_PX**2,  # About 10 ms, after which the window may ask for a pause.
    column_sets=(len(DEFAULT.columns), len(NETWORK_COLUMNS)),
)
DETAILED = replace(
    joined([QUICK, _CLOSE]), name="detailed", version=2, recipe="detailed", load=default_network
)

# Two states of a new project. It has the quick set in both, and its recipe records why.
FIRST_LOOK = replace(
    QUICK,
    recipe="first look",
    note="The closer look is not finished, so the quick features are in use. Extract to finish it.",
)
OFFLINE = replace(
    QUICK,
    recipe="offline",
    note="The pretrained network could not be downloaded, so the built-in quick features are in "
    'use. To take the closer look later, extract the features "detailed".',
)
