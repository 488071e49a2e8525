"""The loop as a person drives it: an answer is stored at once, and the model catches up."""

from collections.abc import Callable

from psygnal import Signal

from napari_cbal.gui.model.session import Session
from napari_cbal.records.grid import Region

MODEL_LANE = "model"


class Labelling:
    """Keeps a query on show while it is active, and the model in step with the answers."""

    changed = Signal()
    refitted = Signal()

    def __init__(self, session: Session, in_view: Callable[[Region], bool]) -> None:
        self._session = session
        self._in_view = in_view
        self._active = False
        self._query: Region | None = None
        self._picked: Region | None = None
        self._exhausted = False
        self._news = self._news_fitted = 0
        session.opened.connect(self._reset)
        for news in (
            session.events.slides,
            session.events.features,
            session.events.labels,
            session.events.settings,
        ):
            news.connect(self._hear_news)
        session.events.query.connect(self._advance)

    @property
    def ready(self) -> bool:
        """Whether some slide has its features."""
        return self._session.is_open and bool(self._session.project.extracted)

    @property
    def active(self) -> bool:
        return self._active and self.ready

    @property
    def target(self) -> Region | None:
        """What a key would label: the region that the user picked, or else the query."""
        return self._picked or self._query

    @property
    def is_picked(self) -> bool:
        return self._picked is not None

    @property
    def is_preparing(self) -> bool:
        """Whether workers are still choosing the target or opening its slide."""
        choosing = self.target is None and self._session.jobs.busy(MODEL_LANE)
        return self.active and (choosing or self._session.is_moving)

    @property
    def is_away(self) -> bool:
        """Whether there is a target that is not outlined."""
        place = self._session.place
        outlined = self._session.is_moving or (place is not None and place.region == self.target)
        return self.target is not None and not outlined

    @property
    def exhausted(self) -> bool:
        """Whether the loop has nothing left to ask."""
        return self._exhausted

    def set_active(self, active: bool) -> None:
        self._active = active
        self._query = self._picked = None
        self._advance()

    def answer(self, label: str) -> None:
        """Label the target. If it is out of sight, show it instead."""
        self._settle(
            query=lambda region: self._session.learner.annotate(region, label),
            picked=lambda region: self._session.project.annotate(region, label),
        )

    def skip(self) -> None:
        self._settle(query=self._session.learner.skip, picked=lambda _: None)

    def undo(self) -> None:
        """Take back the last step, and go to its region so that it can be answered again."""
        with self._session.jobs.reporting():
            region = self._session.learner.undo()
            self._advance()
            if region and region != self._query:
                place = self._session.place
                self.pick(region, follow=place is None or place.entry.name != region.slide)

    def redo(self) -> None:
        with self._session.jobs.reporting():
            self._session.learner.redo()
            self._advance()

    def pick(self, region: Region, *, follow: bool = False) -> None:
        """Make any region the target."""
        self._picked = None if region == self._query else region
        self._session.go_to(region.slide, region, follow=follow)
        self.changed.emit()

    def show_target(self) -> None:
        if self.target:
            self._session.go_to(self.target.slide, self.target)

    def _settle(
        self, query: Callable[[Region], object], picked: Callable[[Region], object]
    ) -> None:
        target = self.target
        if target is None:
            return
        if not self._in_view(target):
            self.show_target()
            return
        with self._session.jobs.reporting():
            if self._picked:
                picked(target)
                # Whoever picks one region often picks its neighbour next: stay here.
                self._picked = None
                self._session.go_to(target.slide, follow=False)
            else:
                query(target)
            self._advance()

    def _reset(self) -> None:
        self._query = self._picked = None
        self._hear_news()

    def _hear_news(self) -> None:
        self._news += 1
        self._exhausted = False
        self._advance()

    def _advance(self) -> None:
        if self.ready:
            with self._session.jobs.reporting():
                if self._active:
                    self._take_query()
                self._catch_up()
        self.changed.emit()

    def _take_query(self) -> None:
        learner = self._session.learner
        query = learner.current or learner.next_region(wait=False)
        if query == self._query:
            return
        self._query, self._picked = query, None
        if query:
            self.show_target()
        elif place := self._session.place:
            self._session.go_to(place.entry.name, follow=False)

    def _catch_up(self) -> None:
        """Refit in the background, one at a time; answers given meanwhile go into the next."""
        learner, jobs, news = self._session.learner, self._session.jobs, self._news
        needs_query = self._active and self._query is None and not self._exhausted
        needs_fit = learner.stale and news != self._news_fitted
        if jobs.busy(MODEL_LANE) or not (needs_query or needs_fit):
            return
        self._news_fitted = news

        def work(_: object) -> bool:
            if learner.stale:
                learner.refit()
            return needs_query and learner.next_region() is None

        def done(exhausted: bool) -> None:
            if news == self._news:
                self._exhausted |= exhausted
            self.refitted.emit()
            self._advance()

        jobs.start(MODEL_LANE, work, done)
