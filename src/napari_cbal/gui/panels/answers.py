"""One button for each class, with its key, colour and count."""

from collections.abc import Callable
from functools import partial

from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QGridLayout, QPushButton, QWidget

from napari_cbal.gui.colours import class_colour
from napari_cbal.gui.keys import CLASS_KEYS
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.panels.parts import button

MAX_IN_ONE_COLUMN = 4


class AnswerButtons(QWidget):
    def __init__(self, session: Session, answer: Callable[[str], object]) -> None:
        super().__init__()
        self._session = session
        self._answer = answer
        self._buttons: dict[str, QPushButton] = {}
        self._layout = QGridLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(4)
        session.opened.connect(self._rebuild)
        session.events.classes.connect(self._rebuild)
        session.events.labels.connect(self._count)

    def _rebuild(self) -> None:
        for old in self._buttons.values():
            old.hide()
            old.deleteLater()
        classes = self._session.project.classes if self._session.is_open else ()
        columns = 1 if len(classes) <= MAX_IN_ONE_COLUMN else 2
        self._buttons = {name: button("", partial(self._answer, name)) for name in classes}
        for index, new in enumerate(self._buttons.values()):
            swatch = QPixmap(14, 14)
            swatch.fill(QColor(class_colour(index)))
            new.setIcon(QIcon(swatch))
            new.setStyleSheet("text-align: left; padding: 6px;")
            new.setMinimumWidth(1)
            self._layout.addWidget(new, *divmod(index, columns))
        if classes:
            self._count()

    def _count(self) -> None:
        counts = self._session.project.label_counts()
        for index, (name, each) in enumerate(self._buttons.items()):
            key = CLASS_KEYS[index : index + 1]
            # Qt takes a single ampersand for a mnemonic.
            each.setText(f" {key}   {name}  ({counts.get(name, 0)})".replace("&", "&&"))
