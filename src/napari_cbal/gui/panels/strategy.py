"""Set the class ratio, the margin and the method."""

from magicgui.widgets import SpinBox
from qtpy.QtWidgets import QWidget

from napari_cbal.gui.model.session import Session
from napari_cbal.gui.panels.forms import Form, setting
from napari_cbal.gui.panels.parts import button, fill, text
from napari_cbal.records.strategy import Strategy

MAX_QUOTA = 10_000


class StrategyPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._quota = Form()
        self._rest = Form(setting(Strategy, "margin", step=0.05), setting(Strategy, "name"))
        fill(
            self,
            text("Regions wanted of each class in a round:"),
            self._quota,
            self._rest,
            button("Apply", self._apply),
        )
        for signal in (session.opened, session.events.classes, session.events.settings):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        if not self._session.is_open:
            return
        strategy, classes = self._session.learner.settings.strategy, self._session.project.classes
        tooltip = Strategy.model_fields["quota"].description
        self._quota.set_fields(
            *(
                SpinBox(value=wanted, max=MAX_QUOTA, name=name, label=name, tooltip=tooltip)
                for name, wanted in zip(classes, strategy.quota_for(classes), strict=True)
            )
        )
        for field in self._rest.fields:
            field.value = getattr(strategy, field.name)

    def _apply(self) -> None:
        # While a number box has the focus, the class keys would type into it.
        self.setFocus()
        with self._session.jobs.reporting():
            learner, quota = self._session.learner, self._quota.values()
            strategy = learner.settings.strategy.replace(quota=quota, **self._rest.values())
            learner.configure(strategy=strategy)
