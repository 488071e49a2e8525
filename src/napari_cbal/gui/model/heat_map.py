"""The heat map of the slide on show."""

from contextlib import suppress

from psygnal import Signal

from napari_cbal.gui.model.session import Session
from napari_cbal.records.arrays import Floats
from napari_cbal.records.errors import NotReadyError


class HeatMap:
    """Scores the slide in a worker, with the model that the loop last fitted."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        self.confidence: Floats | None = None
        """The first class's score for each region, NaN off the tissue; None until it is known."""
        self._session = session
        self._name: str | None = None
        session.moved.connect(self._follow)

    def rescore(self) -> None:
        session, name = self._session, self._name
        if name is None:
            return
        project, model = session.project, session.learner.model

        def score(_: object) -> Floats | None:
            with suppress(NotReadyError):
                return project.score_map(name, model)[..., 0]
            return None

        session.jobs.start("heat map", score, self._set)

    def _follow(self) -> None:
        place = self._session.place
        name = place.entry.name if place else None
        if name != self._name:
            self._name = name
            self._set(None)
            self.rescore()

    def _set(self, confidence: Floats | None) -> None:
        self.confidence = confidence
        self.changed.emit()
