import shutil
import subprocess
import threading

import numpy as np
import pytest
from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QApplication
from vispy.gloo import Program

import napari_cbal as cbal
from napari_cbal.gui.widgets import keys
from napari_cbal.gui.widgets.tables import SlideTable
from napari_cbal.slides.formats.source import Level


def beside(query):
    """A neighbouring region, and its centre in µm."""
    region = query._replace(col=query.col + 1 if query.col == 0 else query.col - 1)
    return region, (np.array(region[1:]) + 0.5) * 120


def label_of(project, region):
    return project.label_map(region.slide)[region.row, region.col]


def test_show_is_ready_for_the_first_key_whatever_layer_is_active(window, project):
    query = project.learner().current
    window.viewer.layers.selection.active = window.viewer.layers["labels"]
    window.press("2", settle=False)
    assert label_of(project, query) == 2


def test_skip_undo_and_redo(window, project):
    learner = project.learner()
    first = learner.current
    window.press("1")
    second = learner.current
    window.press("S")
    assert learner.current not in (first, second)
    window.press("Ctrl+Z")
    assert window.widget.canvas.shows(second)
    window.push("Undo")
    assert window.widget.canvas.shows(first)
    assert label_of(project, first) == 0
    window.press("Ctrl+Shift+Z")
    assert label_of(project, first) == 1


def test_a_click_picks_a_region_for_the_next_key(window, project):
    query = project.learner().current
    region, centre = beside(query)
    window.click_canvas(*centre)
    assert project.label_log().empty
    window.press("1")
    assert (label_of(project, region), label_of(project, query)) == (1, 0)
    assert window.viewer.layers["labels"].data[region.row, region.col] == 1
    window.press("2")
    assert label_of(project, query) == 0, "that key only goes back to the query"
    window.press("2")
    assert label_of(project, query) == 2


def test_a_key_never_labels_a_query_that_is_out_of_sight(window, project):
    query = project.learner().current
    window.camera.center = np.add(window.camera.center, 2000)
    window.press("1")
    assert project.label_log().empty
    assert window.widget.canvas.shows(query)


def test_a_held_key_does_not_repeat(window, project):
    held = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_1, Qt.KeyboardModifier.NoModifier, "1", True)
    QApplication.sendEvent(window.canvas, held)
    window.settle()
    assert project.label_log().empty


def test_a_key_that_comes_before_the_region_is_drawn_labels_nothing(window, project):
    labelling = window.widget.labelling
    labelling.answer("benign")
    labelling.answer("benign")
    window.settle()
    assert len(project.label_log()) == 1


@pytest.mark.skipif(not shutil.which("xdotool"), reason="real key events need xdotool")
def test_a_real_double_tap_answers_once(window, project, monkeypatch):
    def tap():
        subprocess.run(["xdotool", "key", "2"], check=True)
        window.qtbot.wait(100)
        window.settle()

    # However slow this machine is, the second tap is too soon and the third is not.
    for glance_s, answers in [(-60, 1), (60, 1), (0, 2)]:
        monkeypatch.setattr(keys, "GLANCE_S", glance_s)
        tap()
        assert len(project.label_log()) == answers


def test_one_key_hides_the_overlays_until_the_next_region(window, project):
    def shown():
        return [layer.name for layer in window.viewer.layers[1:] if layer.visible]

    before = shown()
    window.press("H")
    assert shown() == []
    window.press("H")
    assert shown() == before
    window.press("H")
    window.press("2")
    assert shown() == before != []


def test_the_next_queries_are_read_ahead(window, project):
    window.settle()
    ahead = project.learner().upcoming(3)
    assert {region.slide for region in ahead} - {project.learner().current.slide}
    assert all(window.widget.session.open_slides.if_open(region.slide) for region in ahead)


def test_answers_do_not_wait_for_training(window, project, monkeypatch):
    for key in "1212":
        window.press(key)
    released = threading.Event()
    monkeypatch.setattr(project.learner(), "refit", lambda prepare: released.wait(30))
    try:
        for key in "222":
            window.press(key, settle=False)
            window.qtbot.waitUntil(lambda: not window.widget.labelling.is_preparing)
        assert project.learner().status().answers == 7
        assert window.widget.session.jobs.busy("model")
        assert not window.widget.activity.message.text(), "the refit is held, and has not failed"
    finally:
        released.set()


def test_the_window_follows_the_console(window, project):
    pushed = window.viewer.window._qt_viewer.console_backlog[-1]
    assert pushed["project"]() is project
    learner = pushed["learner"]()
    learner.annotate(learner.next_region(), "cancer")
    window.settle()
    assert window.widget.canvas.shows(learner.current)
    assert "1 answered" in window.words()

    project.learner(cbal.Strategy(margin=0.4), budget=1)
    window.settle()
    assert "Nothing is left to ask" in window.words()
    window.press("1")
    assert project.label_counts()["cancer"] == 1

    project.close()
    window.settle()
    assert len(window.viewer.layers) == 0
    assert "Start a project" in window.words()


def test_deleted_layers_come_back(window, project):
    names = [layer.name for layer in window.viewer.layers][1:]
    window.viewer.layers.clear()
    window.press("1")
    assert project.label_log().empty, "nothing was on the screen"
    assert [layer.name for layer in window.viewer.layers][1:] == names


def test_two_viewers_keep_to_their_own_projects(window, project, new_window, new_project):
    other_window, other = new_window(), new_project()
    cbal.show(other, other_window.viewer)
    other_window.press("2")
    window.activate()
    window.press("1")
    assert project.label_counts() == {"cancer": 1, "benign": 0}
    assert other.label_counts() == {"cancer": 0, "benign": 1}


def test_keys_work_after_switching_project_and_reopening_the_widget(window, project, new_project):
    second = new_project()
    assert cbal.show(second, window.viewer) is window.widget
    window.press("1")
    window.viewer.window.remove_dock_widget(window.widget)
    assert len(window.viewer.layers) == 0
    window.widget = cbal.show(second, window.viewer)
    window.press("1")
    assert (project.label_counts()["cancer"], second.label_counts()["cancer"]) == (0, 2)


def test_the_heat_map_goes_when_undo_leaves_no_model(window, project):
    window.press("2")
    window.click_canvas(*beside(project.learner().current)[1])
    window.press("1")
    scores = window.viewer.layers["confidence: cancer"]
    assert np.isfinite(scores.data).any()
    window.press("Ctrl+Z")
    assert np.isnan(scores.data).all()


def test_a_chosen_slide_stays_on_screen_until_a_key_asks_for_the_question(window, project):
    query = project.learner().current
    other = next(name for name in project.slides if name != query.slide)
    window.open_tab("Project")
    window.click_cell(window.find(SlideTable), list(project.slides).index(other), 0)
    window.open_tab("Teach")
    window.push("Brush")
    window.click(window.canvas)
    assert list(project.label_log().slide) == [window.viewer.layers[0].name] == [other]
    window.press("1")
    assert window.widget.canvas.shows(query)
    assert len(project.label_log()) == 1


def test_no_tile_is_read_on_the_main_thread(window, project, monkeypatch):
    threads, read = set(), Level.checked_window

    def noting(level, *corners):
        if type(level).__module__.startswith("napari_cbal.slides"):
            threads.add(threading.current_thread())
        return read(level, *corners)

    monkeypatch.setattr(Level, "checked_window", noting)
    session = window.widget.session
    name = next(name for name in project.slides if not session.open_slides.if_open(name))
    session.go_to(name, cbal.Region(name, 9, 9))
    window.settle()
    window.camera.center = 300, 1500
    window.screenshot()
    window.settle()
    assert threads
    assert threading.main_thread() not in threads
    layer = window.viewer.layers[name]
    (top, left), (bottom, right) = layer.corner_pixels
    true = project.open_slide(name).levels[layer.data_level][top : bottom + 1, left : right + 1]
    assert np.array_equal(layer._slice.image.raw, true)


def test_a_key_compiles_no_shader(window, trained, monkeypatch):
    """Each would take a tenth of the time that a key may take."""
    window.press("2")
    window.press("2")
    before, compiled = window.widget.labelling.target, []
    monkeypatch.setattr(Program, "set_shaders", lambda *given, **_: compiled.append(given))
    window.press("2")
    assert window.widget.labelling.target != before
    assert not compiled
