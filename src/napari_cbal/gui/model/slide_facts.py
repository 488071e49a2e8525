"""Each slide's icon and problems, which workers find out when a table asks."""

from contextlib import suppress

import numpy as np
from psygnal import Signal

from napari_cbal.core.arrays import Pixels
from napari_cbal.core.errors import CbalError
from napari_cbal.gui.model.session import Session

ICON_PX = 56
_MOST_ICONS_WANTED = 40


class SlideFacts:
    changed = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self.problems: dict[str, str] = {}
        self.some_are_missing = False
        self._icons: dict[str, Pixels | None] = {}
        self._icons_wanted: dict[str, None] = {}
        session.opened.connect(self._reset)

    def check(self) -> None:
        """Look at the slides' files again."""
        if not self._session.is_open:
            return
        project = self._session.project
        self._icons = {name: icon for name, icon in self._icons.items() if icon is not None}

        def look(_: object) -> tuple[dict[str, str], bool]:
            return project.problems(), not all(e.path.exists() for e in project.slides.values())

        def show(found: tuple[dict[str, str], bool]) -> None:
            self.problems, self.some_are_missing = found
            self.changed.emit()

        self._session.jobs.queue("problems", look, show)

    def icon(self, name: str) -> Pixels | None:
        if name not in self._icons:
            self._icons_wanted[name] = None
            self._draw_icon()
        return self._icons.get(name)

    def _reset(self) -> None:
        self.problems, self._icons, self._icons_wanted = {}, {}, {}
        self.some_are_missing = False

    def _draw_icon(self) -> None:
        if not self._icons_wanted or self._session.jobs.busy("icons"):
            return
        # Rows that were scrolled past will ask again if they come back.
        self._icons_wanted = dict.fromkeys(list(self._icons_wanted)[-_MOST_ICONS_WANTED:])
        project, name = self._session.project, next(iter(self._icons_wanted))

        def draw(_: object) -> Pixels | None:
            with suppress(CbalError):
                return _squared(project.open_slide(name).thumbnail(ICON_PX))
            return None

        def show(icon: Pixels | None) -> None:
            self._icons[name] = icon
            self._icons_wanted.pop(name, None)
            self.changed.emit()
            self._draw_icon()

        self._session.jobs.start("icons", draw, show)


def _squared(icon: Pixels) -> Pixels:
    """On white, so that the names beside the icons line up."""
    spare = [max(icon.shape[:2]) - side for side in icon.shape[:2]]
    return np.pad(icon, [*((n // 2, n - n // 2) for n in spare), (0, 0)], constant_values=255)
