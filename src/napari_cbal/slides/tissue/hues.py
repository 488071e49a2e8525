"""What the colour of each sample suggests, by how much red, green and blue it absorbs.

Haematoxylin and eosin both absorb green most, however dense they are. Most inks do not.
"""

from dataclasses import dataclass, fields

import numpy as np

from napari_cbal.core.arrays import Bools, Floats, Ints, Pixels
from napari_cbal.runtime.compiled import kernel
from napari_cbal.slides.tissue.glass import absorbance
from napari_cbal.slides.tissue.overview import Overview

MIN_CONTRAST = 0.025  # Of the glass's brightness: 6 grey levels on clear glass.


@dataclass(frozen=True, eq=False)
class Hues:
    """Masks over the samples of an overview. A sample may be in several.

    A mask whose name ends in "ish" also has the doubtful shades of that colour.
    """

    stained: Bools
    """Coloured, unlike glass in shadow, which is only darker."""
    pink: Bools
    """Tinged as by haematoxylin and eosin, however faintly."""
    dense: Bools
    """Much darker than the glass in some channel."""
    cold: Bools
    """Blue or green."""
    coldish: Bools
    black: Bools
    blackish: Bools
    dusky: Bools
    """As tissue is under thin black ink, and as some dense tumours are."""
    vivid: Bools
    """Yellow, orange, violet or magenta."""
    vividish: Bools
    red: Bools
    """A deeper and purer red than blood usually is."""
    reddish: Bools


def find_hues(overview: Overview, glass: Floats, ignored: Bools) -> Hues:
    """Only the samples that are darker than the glass, and not `ignored`, are in any mask."""
    darker = (overview.colour < (glass * (1 - MIN_CONTRAST)).astype(np.uint8)[:, None, None]).any(0)
    masks = np.zeros((len(fields(Hues)), darker.size), bool)
    absorbed = absorbance(np.arange(256, dtype=np.uint8)[None], glass)
    _mark(overview.colour.reshape(3, -1), absorbed, np.flatnonzero(darker & ~ignored), masks)
    return Hues(*masks.reshape(-1, *darker.shape))


@kernel(exact=True)
def _mark(colours: Pixels, absorbed: Floats, places: Ints, masks: Bools) -> None:
    """`absorbed` has each channel's absorbance by its level. `masks` are in the order of `Hues`."""
    stained, pink, dense, cold, coldish, black, blackish, dusky, vivid, vividish, deep, reddish = (
        masks
    )
    for at in places:
        red, green = absorbed[0, colours[0, at]], absorbed[1, colours[1, at]]
        blue = absorbed[2, colours[2, at]]
        least, most = min(red, green, blue), max(red, green, blue)
        # JPEG smears colour, but not darkness, onto the glass beside tissue.
        darkness = 0.3 * red + 0.59 * green + 0.11 * blue
        stained[at] = is_stained = (most - least >= 0.035) & (darkness >= MIN_CONTRAST)
        strong = most - least >= 0.12
        pink[at] = green - max(red, blue) >= 0.01
        dense[at] = most >= 0.5
        cold[at] = strong & (red > 1.05 * green + 0.06) & (red > 0.9 * blue)
        coldish[at] = is_stained & (red > 0.88 * green) & (most >= 0.15)
        black[at] = (least >= 0.55) & (least >= 0.79 * most) | (least >= 1.9)
        blackish[at] = (least >= 0.3) & (least >= 0.8 * most) | (least >= 0.8) & (
            least >= 0.66 * most
        )
        dusky[at] = (least >= 0.6) & (least >= 0.55 * most)
        yellow, violet = (
            (blue > 1.3 * green) & (red < 0.2 * blue),
            (blue < 0.2 * green) & (red < green),
        )
        vivid[at] = (most >= 0.5) & (yellow | violet)
        vividish[at] = strong & ((blue > 0.95 * green) & (red < 0.5 * blue) | (blue < 0.38 * green))
        deep[at] = (
            (blue > 0.68 * green) & (green >= 1) & (red < 0.2 * green - 0.07 + 0.2 * (green > 1.9))
        )
        reddish[at] = strong & (blue > 0.66 * green) & (red < 0.28 * green)
