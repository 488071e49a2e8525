import os
import shutil
import sys

import napari
import pytest
from napari.settings import get_settings

import napari_cbal as cbal
from tests.gui.driver import Driver

# Without a path, napari neither reads nor overwrites the developer's own preferences.
get_settings(path=None)


@pytest.fixture
def new_project(extracted_folder, tmp_path):
    """Makes projects whose features are ready, without labels."""
    made = []

    def make():
        copy = shutil.copytree(extracted_folder, tmp_path / f"copy{len(made)}.cbal")
        made.append(cbal.Project.open(copy))
        return made[-1]

    yield make
    for project in made:
        project.close()


@pytest.fixture
def new_window(request):
    """Makes real napari windows that hold the plugin's widget."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        pytest.skip("a real window needs a display: run under xvfb-run")
    qtbot = request.getfixturevalue("qtbot")
    yield lambda: Driver(napari.Viewer(), qtbot)
    napari.Viewer.close_all()
    qtbot.wait(10)


@pytest.fixture
def window(new_window):
    return new_window()


@pytest.fixture
def project(new_project, window):
    """A project that is on show in `window`."""
    project = new_project()
    cbal.show(project, window.viewer)
    return project
