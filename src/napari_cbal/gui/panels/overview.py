"""The whole slide in small, with its heat map and the place of the outlined region."""

import numpy as np
from qtpy.QtCore import QPointF, QRectF, QSizeF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_cbal.gui import colours
from napari_cbal.gui.model.heat_map import HeatMap
from napari_cbal.gui.model.session import Session
from napari_cbal.records.arrays import Pixels

MARKER_RADIUS_PX = 6
_HEAT_TABLE = (colours.HEAT.map(np.linspace(0, 1, 256)) * 255).round().astype(np.uint8)


class Overview(QWidget):
    """Lets the user watch the map sharpen while the canvas shows bare tissue."""

    def __init__(self, session: Session, heat_map: HeatMap) -> None:
        super().__init__()
        self._session = session
        self._heat_map = heat_map
        self._tissue: QImage | None = None
        self._heat: QImage | None = None
        self.setMinimumHeight(120)
        self.setToolTip("Yellow is where the first class is most likely. The ring is your place.")
        heat_map.changed.connect(self._rebuild)
        session.moved.connect(self._repaint)

    def _rebuild(self) -> None:
        place, confidence = self._session.place, self._heat_map.confidence
        self._tissue = self._heat = None
        if place:
            self._tissue = _image(place.thumbnail, QImage.Format.Format_RGB888)
        if confidence is not None:
            heat = _HEAT_TABLE[(np.nan_to_num(confidence) * 255).astype(np.uint8)]
            self._heat = _image(heat, QImage.Format.Format_RGBA8888)
        self.update()

    def _repaint(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        place = self._session.place
        if place is None or self._tissue is None:
            return
        height_px, width_px = place.entry.shape_px
        scale = min(self.width() / width_px, self.height() / height_px)
        slide = QRectF(0, 0, width_px * scale, height_px * scale)
        slide.moveCenter(QRectF(self.rect()).center())
        cell = place.side_px * scale
        with QPainter(self) as painter:
            painter.setClipRect(slide)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(slide, self._tissue)
            if self._heat is not None:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, cell < 1)
                painter.setOpacity(colours.HEAT_OPACITY)
                cells = QRectF(slide.topLeft(), QSizeF(self._heat.size()) * cell)
                painter.drawImage(cells, self._heat)
                painter.setOpacity(1)
            if place.region:
                offset = QPointF(place.region.col + 0.5, place.region.row + 0.5) * cell
                _draw_ring(painter, slide.topLeft() + offset, max(MARKER_RADIUS_PX, cell))


def _draw_ring(painter: QPainter, centre: QPointF, radius: float) -> None:
    painter.setClipping(False)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for colour, width in ((colours.OUTLINE_CASING, 4.5), (colours.OUTLINE, 2)):
        painter.setPen(QPen(QColor(colour), width))
        painter.drawEllipse(centre, radius, radius)


def _image(pixels: Pixels, layout: QImage.Format) -> QImage:
    height, width, channels = pixels.shape
    data = pixels.tobytes()
    return QImage(data, width, height, width * channels, layout).copy()
