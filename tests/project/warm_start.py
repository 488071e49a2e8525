"""Loaded once by the fork server, so that each process that is to be killed starts at once."""

import numpy as np
import shapely

from napari_cbal.exchange.annotations.coverage import cover_by_class
from napari_cbal.learning.models.committee import Committee  # noqa: F401
from napari_cbal.project.project import Project  # noqa: F401

list(cover_by_class(np.array([shapely.box(0, 0, 1, 1)]), np.zeros(1, int), 1.0, (2, 2)))
