"""Answer the loop's queries."""

from qtpy.QtWidgets import QWidget

from napari_cbal.gui import keys
from napari_cbal.gui.model.heat_map import HeatMap
from napari_cbal.gui.model.labelling import Labelling
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.panels.answers import AnswerButtons
from napari_cbal.gui.panels.click_tool import ClickTool
from napari_cbal.gui.panels.overview import Overview
from napari_cbal.gui.panels.parts import button, fill, folded, heading, row, text
from napari_cbal.gui.panels.strategy import StrategyPanel
from napari_cbal.gui.view.canvas import Canvas
from napari_cbal.project.learner import Status


class LabelPanel(QWidget):
    def __init__(
        self, session: Session, labelling: Labelling, heat_map: HeatMap, canvas: Canvas
    ) -> None:
        super().__init__()
        self._session = session
        self._labelling = labelling
        self._question = heading()
        self._where = text()
        self._where.setMinimumWidth(1)
        self._progress = text()
        self._answers = AnswerButtons(session, labelling.answer)
        self._skip = button(f"Skip ({keys.SKIP})", labelling.skip, "Go on without an answer.")
        self._click_tool = ClickTool(session, labelling)
        overview = Overview(session, heat_map)
        fill(
            self,
            self._question,
            self._where,
            self._answers,
            row(
                self._skip,
                button("Undo", labelling.undo, f"Take back the last answer ({keys.UNDO})."),
                button("Redo", labelling.redo, f"Give it again ({keys.REDO})."),
            ),
            overview,
            button(
                f"Whole slide and back ({keys.WHOLE_SLIDE})",
                canvas.toggle_whole_slide,
                "The heat map shows from afar, and leaves the tissue bare from close up.",
            ),
            self._progress,
            self._click_tool,
            folded("Class ratio and margin", StrategyPanel(session)),
            growing=overview,
        )
        canvas.clicked.connect(self._click_tool.apply)
        labelling.changed.connect(self._refresh)
        session.moved.connect(self._refresh)

    def _refresh(self) -> None:
        labelling, target = self._labelling, self._labelling.target
        if not labelling.active:
            return
        if labelling.is_away:
            question = "Press a class key to go back to the query."
        elif target:
            question = "What is in the outlined square?"
        else:
            question = "Nothing is left to ask." if labelling.exhausted else "Choosing a region…"
        self._question.setText(question)
        picked = "Your pick: " if labelling.is_picked else ""
        self._where.setText(
            f"{picked}{target.slide}, row {target.row}, column {target.col}" if target else " "
        )
        self._answers.setEnabled(target is not None)
        self._skip.setEnabled(target is not None)
        self._progress.setText(_describe(self._session.learner.status()))


def _describe(status: Status) -> str:
    sentences = [f"{status.answers} answered.", status.note]
    lacking = ", ".join(f"{count} {name}" for name, count in status.needed.items() if count)
    if not status.finished and not all(status.counts.values()):
        sentences.append("If you see one, click it and press its key.")
    elif not status.finished and lacking:
        sentences.append(f"Round {status.round + 1} needs {lacking}.")
    return " ".join(filter(None, sentences))
