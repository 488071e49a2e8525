"""What the pages that ask about a blind sample share."""

import re
from functools import partial

from qtpy.QtWidgets import QWidget

from napari_cbal.gui.model.answering import Answering
from napari_cbal.gui.widgets.answer_panel import AnswerPanel
from napari_cbal.gui.widgets.page import Page, TabContext
from napari_cbal.gui.widgets.parts import ProgressBar, button, column, heading
from napari_cbal.project.audit.asking import BlindSample


class BlindPage(Page):
    """Asks about `sample` until the user stops. Subclasses draw it, and show what came of it."""

    def __init__(self, context: TabContext) -> None:
        self._answering = Answering(context.session, context.canvas, blind=True)
        # It also passes on news of slides, labels and the sample.
        super().__init__(context, self._answering.changed)
        self.sample: BlindSample | None = None
        self.is_asking = False
        self._count, self._bar = heading(), ProgressBar(textVisible=False, maximumHeight=8)
        self.answers = AnswerPanel(context, self._answering)
        self.answers.when_done = "That was the last region."
        self._stop = button("Stop here", partial(self.ask, False), "You can go on at any time.")
        self._continue = button("Continue", partial(self.ask, True))
        self._progress = column(self._count, self._bar, self._continue)

    def lay_out(self, *widgets: QWidget, growing: QWidget | None = None) -> None:
        super().lay_out(self._progress, self.answers, self._stop, *widgets, growing=self.answers)

    def set_in_front(self, is_in_front: bool) -> None:
        self.answers.set_in_front(is_in_front)

    def forget(self) -> None:
        super().forget()
        self.sample = None
        self.ask(False)

    def ask(self, is_asking: bool) -> None:
        self.is_asking = is_asking
        if is_asking and self.isVisible():
            self.setFocus()  # A number field would swallow the class keys.
        self._answering.set_asker(self.sample if is_asking else None)

    def refresh(self) -> None:
        sample = self.sample
        is_open = sample is not None and not sample.finished
        if sample:
            answered, skipped, size = sample.answered, sample.skipped, sample.size
            self._count.setText(
                f"{answered} of {size} answered" + f", {skipped} skipped" * bool(skipped)
            )
            self._bar.show_progress(answered + skipped, max(size, 1))
        self._progress.setVisible(sample is not None)
        self.answers.setVisible(self.is_asking)
        self._stop.setVisible(self.is_asking and is_open)
        self._continue.setVisible(is_open and not self.is_asking)


def unwrapped(printed: str) -> str:
    """Without the line breaks that were put in for a terminal."""
    return re.sub(r"(?<![.\n])\n *(?![-\n])", " ", printed)
