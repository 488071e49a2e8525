"""Slides with their scores and calls laid over them."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image, ImageDraw, ImageFont

from napari_cbal.core.arrays import Floats, Ints, Pixels
from napari_cbal.core.class_colours import class_colour
from napari_cbal.core.foci import borders_of

COLOURS = "viridis"  # Shares no hue with H&E, and colour-blind readers can order it.
WIDTH_INCHES, DOTS_PER_INCH = 7, 300
MAX_CELLS_SHOWN = 300  # Along a side, so that each has a pixel in the smallest picture.


@dataclass(frozen=True, eq=False)
class MapPicture:
    title: str
    thumbnail: Pixels
    size_um: tuple[float, float]
    region_um: float
    classes: Sequence[str]
    scores: Floats
    """The rare class's score in each cell of the grid; NaN off the tissue."""
    calls: Ints
    """1 to k for the classes, and 0 off the tissue."""
    is_part: bool = False
    """Whether to show only the part of the slide that has calls, as for a TMA core."""


def map_figure(pictures: Sequence[MapPicture]) -> Figure:
    """One slide or several, with scores for two classes and each class's colour for more."""
    columns = math.ceil(math.sqrt(len(pictures)))
    rows, classes = math.ceil(len(pictures) / columns), pictures[0].classes
    shape = np.clip(np.mean([np.divide(*each.size_um) for each in pictures]), 0.2, 1.4)
    width = WIDTH_INCHES * math.sqrt(columns)
    figure = Figure(figsize=(width, width * shape * rows / columns + 1), layout="compressed")
    for place, picture in enumerate(pictures, 1):
        axes = figure.add_subplot(rows, columns, place, xticks=[], yticks=[])
        (left, top), (right, bottom) = _shown_mm(picture)
        drawn = _drawn(picture, round(DOTS_PER_INCH * width / columns * max(shape, 1)))
        axes.imshow(drawn, extent=(left, right, bottom, top))
        axes.set_title(picture.title, parse_math=False, fontsize=10)
    if len(classes) == 2:
        scale = ScalarMappable(cmap=COLOURS)
        bar = figure.colorbar(scale, ax=figure.axes, location="bottom", fraction=0.04, pad=0.02)
        text = f"Score for {classes[0]}, not a probability. The line marks the calls."
        bar.set_label(text, parse_math=False, fontsize=9)
    else:
        keys = [Patch(color=class_colour(position)) for position in range(len(classes))]
        legend = figure.legend(keys, classes, loc="outside lower center", ncols=4, frameon=False)
        for name in legend.get_texts():
            name.set_parse_math(False)
    return figure


def map_jpeg(picture: MapPicture, max_px: int) -> bytes:
    """The map alone, for the report."""
    file = io.BytesIO()
    _drawn(picture, max_px).save(file, "jpeg", quality=80, subsampling=0)
    return file.getvalue()


def _drawn(picture: MapPicture, max_px: int) -> Image.Image:
    """With its outline and scale bar. Matplotlib would take ten times as long for each slide."""
    corners_mm, (colours, cell_mm) = _shown_mm(picture), _overlay(picture)
    extent_mm = corners_mm[1] - corners_mm[0]
    px_per_mm = max_px / extent_mm.max()
    width, height = (extent_mm * px_per_mm).round().clip(8).astype(int).tolist()

    def layer(pixels: Pixels, covers_mm: Floats, resample: Image.Resampling) -> Image.Image:
        box = tuple((corners_mm / covers_mm).clip(0, 1).ravel() * np.tile(pixels.shape[1::-1], 2))
        return Image.fromarray(pixels).resize((width, height), resample, box)

    image = layer(
        picture.thumbnail, np.divide(picture.size_um[::-1], 1000), Image.Resampling.BICUBIC
    )
    tint = layer(colours, np.multiply(colours.shape[1::-1], cell_mm), Image.Resampling.NEAREST)
    image.paste(tint, mask=tint)
    pen, unit = ImageDraw.Draw(image), max_px / 100
    for ends in (_outline_mm(picture) - corners_mm[0]) * px_per_mm:
        pen.line(ends.ravel().tolist(), "black", max(1, round(unit / 7)))
    length_mm, right, bottom = _bar_mm(extent_mm[0]), width - 2 * unit, height - 2 * unit
    pen.rectangle((right - length_mm * px_per_mm, bottom - unit / 2, right, bottom), "black")
    font = ImageFont.load_default(max(11, 2.4 * unit))
    pen.text(
        (right, bottom - unit),
        f"{length_mm:g} mm",
        "black",
        font,
        "rs",
        stroke_width=2,
        stroke_fill="white",
    )
    return image


def _overlay(picture: MapPicture) -> tuple[Pixels, float]:
    """RGBA, and the side of its pixels in mm. Low scores are clear, so that the tissue shows."""
    scores, classes = picture.scores, range(len(picture.classes))
    if len(classes) > 2:
        palette = to_rgba_array(["none", *map(class_colour, classes)]) * [255, 255, 255, 140]
        return palette.astype(np.uint8)[picture.calls], picture.region_um / 1000
    step = math.ceil(max(scores.shape) / MAX_CELLS_SHOWN)
    for axis, length in enumerate(scores.shape):  # The highest score stands, so no focus is lost.
        scores = np.fmax.reduceat(scores, range(0, length, step), axis)
    scores = np.nan_to_num(scores)
    colours = colormaps[COLOURS](scores, np.clip(scores * 1.2, 0, 0.6), bytes=True)
    return colours, step * picture.region_um / 1000


def _outline_mm(picture: MapPicture) -> Floats:
    return borders_of(np.where(picture.calls == 1, 0, -1)) * picture.region_um / 1000


def _shown_mm(picture: MapPicture) -> Floats:
    """The (x, y) of the top left and of the bottom right corner."""
    corners_um = np.array([(0, 0), picture.size_um])
    if picture.is_part and len(cells := np.argwhere(picture.calls)):
        around = np.array([cells.min(axis=0) - 1, cells.max(axis=0) + 2]) * picture.region_um
        corners_um = around.clip(0, picture.size_um)
    return np.asarray(corners_um[:, ::-1] / 1000)


def _bar_mm(width_mm: float) -> float:
    """A round length of at most a quarter of the width."""
    power = 10.0 ** math.floor(math.log10(width_mm / 4))
    return max(each * power for each in (1, 2, 5) if each * power <= width_mm / 4 * 1.001)
