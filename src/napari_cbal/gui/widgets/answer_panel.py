"""The question, the buttons and keys that answer it, and the gallery, for any asker."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QSpinBox, QWidget

from napari_cbal.core.class_colours import class_colour
from napari_cbal.core.grid import Region
from napari_cbal.gui.model.answering import Answering, Verdict
from napari_cbal.gui.model.gallery import Gallery
from napari_cbal.gui.widgets import keys
from napari_cbal.gui.widgets.gallery import GalleryView
from napari_cbal.gui.widgets.overview import Overview
from napari_cbal.gui.widgets.page import Page, TabContext
from napari_cbal.gui.widgets.paint_tools import PaintTools
from napari_cbal.gui.widgets.parts import (
    button,
    column,
    fill,
    heading,
    note,
    refill,
    row,
    swatch,
    without_keys,
)

TILES, MOST_TILES = 20, 144
_VERDICT_HELP = {
    Verdict.UNSURE: "Put it on a list to return to, under Outline > Review.",
    Verdict.NOT_TISSUE: "Ink, a fold or dirt. It is left out, and the questions avoid its like.",
    Verdict.SKIP: "Go on without an answer.",
}


class AnswerPanel(QWidget):
    """While its page is in front, it has the keys and the clicks on the slide."""

    def __init__(
        self, context: TabContext, answering: Answering, more_keys: keys.Actions | None = None
    ) -> None:
        super().__init__()
        self.answering, self.gallery = answering, Gallery(answering)
        self.when_done = "Nothing is left to ask."
        self.when_away = "Press a class key to go to the question."
        self._context, self._more_keys = context, more_keys or {}
        self._is_in_front = False
        self._page: GalleryView | None = None
        self._question, self._where = heading(), note()
        self._verdicts = [Verdict.SKIP] if answering.blind else list(Verdict)
        self._answers = column(
            AnswerButtons(context, self._answer), row(*map(self._verdict_button, self._verdicts))
        )
        self._gallery_button = button(
            f"Gallery ({keys.GALLERY})", self._toggle_gallery, "Answer many regions at once."
        )
        self._gallery_button.setCheckable(True)
        self._tiles = without_keys(
            QSpinBox(minimum=2, maximum=MOST_TILES, value=TILES, suffix=" tiles a page")
        )
        self._tiles.valueChanged.connect(self._open_gallery)
        self._tools, self._overview = (
            PaintTools(context),
            Overview(context.session, context.heat_map, context.canvas),
        )
        views = row(
            button("Undo", self._undo, f"Take back the last step ({keys.UNDO})."),
            button("Redo", self._redo, f"Take that step again ({keys.REDO})."),
            button(
                f"Slide ({keys.WHOLE_SLIDE})",
                context.canvas.toggle_whole_slide,
                f"Go to the whole slide, and back. {keys.HIDE} hides all that is drawn over it.",
            ),
            self._gallery_button,
        )
        parts = self._question, self._where, self._answers, views, self._tiles, self._tools
        fill(self, *parts, self._overview, growing=self._overview)
        self._gallery_button.setVisible(not answering.blind)
        session, mouse = context.session, context.canvas.mouse
        for signal in (
            answering.changed,
            session.moved,
            context.canvas.looked,
            self.gallery.changed,
        ):
            signal.connect(self._refresh)
        session.events.classes.connect(self._bind_keys)
        session.opened.connect(self._bind_keys)
        session.opened.connect(self._close_gallery)
        mouse.clicked.connect(answering.pick)
        mouse.painted.connect(answering.stay)
        self._close_gallery()

    def set_in_front(self, is_in_front: bool) -> None:
        self._is_in_front = is_in_front
        self._close_gallery()
        self.answering.set_active(is_in_front)
        self._context.keys.bind({})
        self._bind_keys()
        if is_in_front:
            self.setFocus()  # A text box would swallow the keys.

    def show_first(self) -> None:
        """Go to the asker's present region, singly or in the gallery."""
        if self.gallery.is_open:
            self._open_gallery()
        else:
            self.answering.show_target()

    @property
    def _answerer(self) -> Answering | Gallery:
        return self.gallery if self.gallery.is_open else self.answering

    def _answer(self, answer: str | Verdict) -> None:
        self._answerer.answer(answer)

    def _undo(self) -> None:
        self._answerer.undo()

    def _redo(self) -> None:
        self._answerer.redo()

    def _verdict_button(self, verdict: Verdict) -> QPushButton:
        made = AnswerButton(
            f"{verdict.value} ({keys.VERDICTS[verdict]})", partial(self._answer, verdict)
        )
        made.setToolTip(_VERDICT_HELP[verdict])
        return made

    def _bind_keys(self) -> None:
        def if_seen(answer: str | Verdict) -> None:
            if self._context.keys.pressed_after_seeing(self._answerer.drawn_at):
                self._answer(answer)

        if self._is_in_front and (session := self._context.session).is_open:
            answers: list[tuple[str, str | Verdict]] = [
                *zip(keys.CLASS_KEYS, session.project.classes, strict=False),
                *((keys.VERDICTS[verdict], verdict) for verdict in self._verdicts),
            ]
            self._context.keys.bind(
                {key: partial(if_seen, answer) for key, answer in answers}
                | {keys.UNDO: self._undo, keys.REDO: self._redo, keys.GALLERY: self._toggle_gallery}
                | dict(self._more_keys)
            )

    def _toggle_gallery(self) -> None:
        if self.gallery.is_open:
            self._close_gallery()
            self.answering.show_target()
        else:
            self._open_gallery()

    def _open_gallery(self) -> None:
        if (canvas := self._context.canvas.surface) is None or self.answering.blind:
            return
        if self._page is None:
            self._page = GalleryView(self._context.session, self.gallery, canvas)
            self._page.enlarged.connect(self._enlarge)
            self.destroyed.connect(self._page.deleteLater)
        self._page.count = self._tiles.value()
        self.gallery.open(self._page.count, round(self._page.tile_px * self.devicePixelRatio()))
        self._show_mode()

    def _close_gallery(self) -> None:
        self.gallery.close()
        self._show_mode()

    def _enlarge(self, region: Region) -> None:
        self._close_gallery()
        self.answering.pick(region, follow=True)

    def _show_mode(self) -> None:
        is_open = self.gallery.is_open
        self._gallery_button.setChecked(is_open)
        self._tiles.setVisible(is_open)
        self._tools.setVisible(not is_open and not self.answering.blind)
        self._overview.setVisible(not is_open)
        if self._page is not None:
            self._page.setVisible(is_open)
        self._refresh()

    def _refresh(self) -> None:
        answering, target, where = self.answering, self.answering.target, " \n "
        if target is None:
            question = self.when_done if answering.exhausted else "Choosing a region…"
        elif self.gallery.is_open:
            question = "Select tiles, and press their class’s key."
            where = (
                "Click tiles or drag through them. With none selected, a key answers all that are "
                "left. Right-click a tile to see its surroundings."
            )
        elif answering.is_away:
            question = self.when_away
        else:
            question, where = "What is in the outlined square?", self._describe(target)
        self._question.setText(question)
        self._where.setText(where)
        self._answers.setEnabled(target is not None)
        if answering.blind:  # At its end the results need the room. Undo stays.
            for part in (self._where, self._answers, self._overview):
                part.setVisible(target is not None)
            height = QSizePolicy.Policy.Maximum if target is None else QSizePolicy.Policy.Preferred
            self.setSizePolicy(QSizePolicy.Policy.Preferred, height)

    def _describe(self, region: Region) -> str:
        project, picked = self._context.session.project, "Your pick: " * self.answering.is_picked
        power, entry = self._context.canvas.magnification, project.slides.get(region.slide)
        scan = 10 / entry.um_per_px if entry else power
        return (
            f"{picked}{region.slide} ({region.row}, {region.col})\n{project.grid.region_um:g} µm "
            f"wide, shown at {_rounded(power)}×"
            + f" (scanned at {_rounded(scan)}×)"
            * (scan < power)
        )


def _rounded(power: float) -> str:
    return f"{power:.0f}" if power >= 10 else f"{power:.2g}"


class AnswerButton(QPushButton):
    """A double click answers once: its second half would fall on the next region."""

    def __init__(self, words: str, action: Callable[[], object]) -> None:
        super().__init__(words)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.clicked.connect(lambda: action())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        event.accept()


class AnswerButtons(Page):
    """One for each class. They carry no counts, which would hint at what the learner lacks."""

    def __init__(self, context: TabContext, answer: Callable[[str], object]) -> None:
        super().__init__(context, context.session.events.classes)
        self._answer, self._rows = answer, column()
        self.lay_out(self._rows)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def refresh(self) -> None:
        buttons = []
        for index, name in enumerate(self.session.project.classes):
            # Qt takes a single ampersand for a mnemonic.
            words = f" {keys.CLASS_KEYS[index : index + 1]}   {name}".replace("&", "&&")
            made = AnswerButton(words, partial(self._answer, name))
            made.setIcon(swatch(class_colour(index)))
            made.setStyleSheet("text-align: left; padding: 5px 6px;")
            made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            buttons.append(made)
        across = 2 if len(buttons) <= 4 else 3
        grid = QWidget()
        cells = QGridLayout(grid, spacing=4)
        cells.setContentsMargins(0, 0, 0, 0)
        for index, made in enumerate(buttons):
            cells.addWidget(made, *divmod(index, across))
        refill(self._rows, grid)
