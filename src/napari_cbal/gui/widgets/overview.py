"""The whole slide in small, with its heat map and the place of the outlined region."""

import numpy as np
from qtpy.QtCore import QPointF, QRectF, QSizeF, Qt
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_cbal.core.class_colours import class_colour
from napari_cbal.gui.model.heat_map import HeatMap
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.model.shown_slide import ShownSlide
from napari_cbal.gui.viewer import colours
from napari_cbal.gui.viewer.canvas import Canvas
from napari_cbal.gui.widgets.parts import image

MARKER_RADIUS_PX = 10
LEAST_HEIGHT_PX = 50
"""With less room it stays blank: on a small screen the buttons come first."""
_HEAT_TABLE = (colours.HEAT.map(np.linspace(0, 1, 256)) * 255).round().astype(np.uint8)


class Overview(QWidget):
    """Lets the user watch the map sharpen while the canvas shows bare tissue."""

    def __init__(self, session: Session, heat_map: HeatMap, canvas: Canvas) -> None:
        super().__init__()
        self._session = session
        self._heat_map = heat_map
        self._canvas = canvas
        self._is_stale = True
        self._tissue: QImage | None = None
        self._heat: QImage | None = None
        self.setToolTip("The ring is your place. Click to look elsewhere.")
        heat_map.changed.connect(self._expire)
        session.moved.connect(self._repaint)

    def _expire(self) -> None:
        self._is_stale = True
        self.update()

    def _rebuild(self) -> None:
        self._is_stale = False
        shown, confidence = self._session.shown, self._heat_map.confidence
        self._tissue = self._heat = None
        if shown:
            self._tissue = image(shown.thumbnail)
        if self._heat_map.shows_all_classes and (calls := self._heat_map.calls) is not None:
            classes = [QColor(class_colour(index)).getRgb() for index in range(calls.max())]
            self._heat = image(np.array([(0, 0, 0, 0), *classes], np.uint8)[calls])
        elif confidence is not None:
            heat = _HEAT_TABLE[(np.nan_to_num(confidence) * 255).astype(np.uint8)]
            self._heat = image(heat)

    def _repaint(self) -> None:
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (shown := self._session.shown) and self.height() >= LEAST_HEIGHT_PX:
            slide, scale = self._frame(shown)
            point = (event.position() - slide.topLeft()) * (shown.entry.um_per_px / scale)
            self._canvas.centre_on(point.y(), point.x())

    def _frame(self, shown: ShownSlide) -> tuple[QRectF, float]:
        """Where the slide is drawn, and the size there of one of its pixels."""
        height_px, width_px = shown.entry.shape_px
        scale = min(self.width() / width_px, self.height() / height_px)
        slide = QRectF(0, 0, width_px * scale, height_px * scale)
        slide.moveCenter(QRectF(self.rect()).center())
        return slide, scale

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._is_stale:
            self._rebuild()
        shown = self._session.shown
        if shown is None or self._tissue is None or self.height() < LEAST_HEIGHT_PX:
            return
        slide, scale = self._frame(shown)
        cell = shown.side_px * scale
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
            if shown.region:
                offset = QPointF(shown.region.col + 0.5, shown.region.row + 0.5) * cell
                centre, radius = slide.topLeft() + offset, max(MARKER_RADIUS_PX, 1.6 * cell)
                # The ring holds bare tissue: the map's colour there would hint at the answer.
                inside = QPainterPath()
                inside.addEllipse(centre, radius, radius)
                painter.setClipPath(inside)
                painter.drawImage(slide, self._tissue)
                _draw_ring(painter, centre, radius)


def _draw_ring(painter: QPainter, centre: QPointF, radius: float) -> None:
    painter.setClipping(False)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for colour, width in ((colours.OUTLINE_CASING, 4.5), (colours.OUTLINE, 2)):
        painter.setPen(QPen(QColor(colour), width))
        painter.drawEllipse(centre, radius, radius)
