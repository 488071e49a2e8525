"""What a click on the slide does."""

from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui.widgets import ComboBox

from napari_cbal.gui.model.labelling import Labelling
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.panels.forms import Form
from napari_cbal.records.grid import Region


class ClickTool(Form):
    """At first a click only picks a region, so that a stray one cannot change a label."""

    def __init__(self, session: Session, labelling: Labelling) -> None:
        super().__init__()
        self._session = session
        self._labelling = labelling
        self._actions: dict[str, Callable[[Region], Any]] = {}
        self._choice = ComboBox(
            choices=lambda _: list(self._actions),
            label="A click",
            tooltip="Label any region that you like: click it and press its class's key, "
            "or choose a class here and click away.",
        )
        self.set_fields(self._choice)
        session.opened.connect(self._rebuild)
        session.events.classes.connect(self._rebuild)

    def apply(self, region: Region) -> None:
        if self._labelling.active:
            with self._session.jobs.reporting():
                self._actions[self._choice.value](region)

    def _rebuild(self) -> None:
        if not self._session.is_open:
            return
        project = self._session.project
        self._actions = {
            "picks a region": self._labelling.pick,
            **{f"labels {name}": partial(project.annotate, label=name) for name in project.classes},
            "excludes (ink, folds)": lambda region: project.exclude([region]),
            "clears": lambda region: project.clear([region]),
        }
        self._choice.reset_choices()
        self._choice.native.setCurrentIndex(0)
