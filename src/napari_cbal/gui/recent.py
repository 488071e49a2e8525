"""The projects that were last open, kept with the user's other Qt settings."""

from pathlib import Path

from qtpy.QtCore import QSettings

from napari_cbal.project.project import Project

KEPT = 5
_KEY = "recent_projects"


def recent_projects() -> list[Path]:
    """The latest first, without those that have gone."""
    return [Path(path) for path in _settings().value(_KEY, [], list) if Project.is_project(path)]


def remember(project: Path) -> None:
    others = [path for path in recent_projects() if path != project]
    _settings().setValue(_KEY, [str(path) for path in [project, *others][:KEPT]])


def _settings() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "napari-cbal", "window")
