"""The question, the class buttons and the overview, for any asker."""

from typing import Protocol

from qtpy.QtWidgets import QWidget

from napari_cbal.gui import keys
from napari_cbal.gui.bench import Bench
from napari_cbal.gui.model.answering import Answering
from napari_cbal.gui.panels.answers import AnswerButton, AnswerButtons
from napari_cbal.gui.panels.overview import Overview
from napari_cbal.gui.panels.parts import button, fill, heading, note, row


class Answerer(Protocol):
    @property
    def drawn_at(self) -> float | None: ...
    def answer(self, label: str) -> None: ...
    def skip(self) -> None: ...
    def undo(self) -> None: ...
    def redo(self) -> None: ...


class AnswerPanel(QWidget):
    """The workbench activates `answering` while this panel's tab is in front."""

    def __init__(self, bench: Bench, answering: Answering) -> None:
        super().__init__()
        self.answering = answering
        self.answerer: Answerer = answering
        """Takes the keys and the buttons. The gallery stands in here."""
        self.when_done = "Nothing is left to ask."
        self.question, self.where = heading(), note()
        self.overview = Overview(bench.session, bench.heat_map, bench.canvas)
        self._answers = AnswerButtons(bench.session, self.answer)
        self._skip = AnswerButton(f"Skip ({keys.SKIP})", self.skip)
        self._skip.setToolTip("Go on without an answer.")
        steps = row(
            self._skip,
            button("Undo", self.undo, f"Take back the last step ({keys.UNDO})."),
            button("Redo", self.redo, f"Take that step again ({keys.REDO})."),
            button(
                f"Slide ({keys.WHOLE_SLIDE})",
                bench.canvas.toggle_whole_slide,
                "Go to the whole slide, and back.",
            ),
            button(
                f"Hide ({keys.HIDE})",
                bench.canvas.toggle_overlays,
                "Hide all that is drawn over the tissue, until the next region.",
            ),
        )
        parts = self.question, self.where, self._answers, steps, self.overview
        fill(self, *parts, growing=self.overview)
        self.layout().setContentsMargins(0, 0, 0, 0)
        answering.changed.connect(self._refresh)
        bench.session.moved.connect(self._refresh)
        self._refresh()

    def answer(self, label: str) -> None:
        self.answerer.answer(label)

    def skip(self) -> None:
        self.answerer.skip()

    def undo(self) -> None:
        self.answerer.undo()

    def redo(self) -> None:
        self.answerer.redo()

    def _refresh(self) -> None:
        answering, target = self.answering, self.answering.target
        if answering.is_away:
            question = "Press a class key to go back to the query."
        elif target:
            question = "What is in the outlined square?"
        else:
            question = self.when_done if answering.exhausted else "Choosing a region…"
        self.question.setText(question)
        picked = "Your pick: " if answering.is_picked else ""
        self.where.setText(
            f"{picked}{target.slide}, row {target.row}, column {target.col}" if target else " "
        )
        self._answers.setEnabled(target is not None)
        self._skip.setEnabled(target is not None)
