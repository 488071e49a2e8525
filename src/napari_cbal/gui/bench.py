"""What a tab is given, and how one is declared."""

from collections.abc import Callable
from dataclasses import dataclass

from napari import Viewer
from qtpy.QtWidgets import QWidget

from napari_cbal.gui.model.heat_map import HeatMap
from napari_cbal.gui.model.labelling import Labelling
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.view.canvas import Canvas


@dataclass(frozen=True)
class Bench:
    """The parts that the tabs of one viewer share."""

    viewer: Viewer
    session: Session
    heat_map: HeatMap
    canvas: Canvas
    labelling: Labelling
    open_tab: Callable[[str], None]
    """Brings the tab with this title to the front."""


@dataclass(frozen=True)
class Tab:
    """A tab is built when it is first opened, so a project may already be on show.

    If it holds an `AnswerPanel`, that panel has the keys and the clicks while the tab is in front.
    """

    title: str
    """One short word."""
    build: Callable[[Bench], QWidget]
    tooltip: str = ""
    needs_project: bool = True
