"""The project that one viewer has open, and the place in it that is on show."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from psygnal import EmissionInfo, Signal

from napari_cbal.gui.model.jobs import Jobs, Post
from napari_cbal.gui.model.place import Place, load_place
from napari_cbal.project.demo import create_demo
from napari_cbal.project.learner import Learner
from napari_cbal.project.project import Project
from napari_cbal.project.workspace import ProjectEvents
from napari_cbal.records.errors import NotReadyError
from napari_cbal.records.grid import Grid, Region
from napari_cbal.records.progress import Progress

PROJECT_LANE = "project"
"""Long jobs that change the project take turns in this lane."""
SLIDES_KEPT_OPEN = 16


class Session:
    """Holds the project, and repeats its `events` on the main thread, once for each burst."""

    opened = Signal()
    """Another project is open, or none."""
    moved = Signal(bool)
    """`place` changed. The argument says whether the camera should follow."""

    def __init__(self, post: Post) -> None:
        self.jobs = Jobs(post)
        self.events = ProjectEvents()
        self.place: Place | None = None
        self._post = post
        self._open: tuple[Project, Learner] | None = None
        self._owns_project = False
        self._due: set[str] = set()
        self._demo_folders: list[TemporaryDirectory[str]] = []
        self._load_place = lru_cache(SLIDES_KEPT_OPEN)(load_place)
        self.events.closed.connect(self.close)
        self.events.slides.connect(self._leave_removed_slide)

    @property
    def is_open(self) -> bool:
        return self._open is not None

    @property
    def is_moving(self) -> bool:
        """Whether another slide is being opened."""
        return self.jobs.busy("slide")

    @property
    def project(self) -> Project:
        return self._opened()[0]

    @property
    def learner(self) -> Learner:
        return self._opened()[1]

    def use(self, project: Project, *, owned: bool = False) -> None:
        """Show a project. It is closed with the session only if it is `owned`."""
        if self.is_open and project is self.project:
            return
        learner = project.learner()
        self.close()
        self._open, self._owns_project = (project, learner), owned
        project.events.connect(self._relay)
        self.opened.emit()

    def open(self, path: Path) -> None:
        if not (self.is_open and self.project.path.resolve() == path.resolve()):
            self._load(lambda _: Project.open(path), f"Opening {path.name}")

    def create(self, path: Path, classes: list[str], grid: Grid) -> None:
        self._load(lambda _: Project.create(path, classes=classes, grid=grid), "Creating")

    def start_demo(self) -> None:
        folder = TemporaryDirectory(prefix="cbal-demo-", ignore_cleanup_errors=True)
        self._demo_folders.append(folder)
        self._load(partial(create_demo, Path(folder.name)), "Making synthetic slides")

    def close(self) -> None:
        """Stop all work and let go of the project."""
        if not self.is_open:
            self.jobs.drop_all()
            return
        project = self.project
        project.events.disconnect(self._relay)
        self._open = self.place = None
        self._load_place.cache_clear()
        self.jobs.drop_all(then=project.close if self._owns_project else None)
        self.moved.emit(False)
        self.opened.emit()

    def go_to(self, name: str, region: Region | None = None, *, follow: bool = True) -> None:
        """Show a slide, whole or at a region. Its file may be slow, so a worker opens it."""
        project, entry = self.project, self.project.slides[name]

        def arrive(place: Place) -> None:
            self.place = replace(place, region=region)
            self.moved.emit(follow)

        if self.place and self.place.entry.name == name and not self.is_moving:
            arrive(self.place)
        else:
            self.jobs.start("slide", lambda _: self._load_place(project, entry), arrive)

    def _leave_removed_slide(self) -> None:
        if self.place and self.place.entry.name not in self.project.slides:
            self.place = None
            self.moved.emit(False)

    def _opened(self) -> tuple[Project, Learner]:
        if self._open is None:
            raise NotReadyError("No project is open. Create or open one first.")
        return self._open

    def _load(self, load: Callable[[Progress], Project], title: str) -> None:
        self.jobs.start("opening", load, partial(self.use, owned=True), title)

    def _relay(self, emission: EmissionInfo) -> None:
        """Any thread."""
        name = emission.signal.name
        if name not in self._due:
            self._due.add(name)
            self._post(partial(self._repeat, name, self._open))

    def _repeat(self, name: str, source: object) -> None:
        self._due.discard(name)
        if source is self._open and (name == "closed" or "closed" not in self._due):
            self.events[name].emit()
