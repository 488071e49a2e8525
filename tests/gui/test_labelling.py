import threading

import numpy as np
from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QAbstractSpinBox, QApplication, QComboBox, QDoubleSpinBox

import napari_cbal as cbal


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


def test_a_click_labels_and_a_drag_only_pans(window, project):
    region, centre = beside(project.learner().current)
    tool = window.field("A click", QComboBox)
    for choice, stored in [("labels benign", 2), ("excludes (ink, folds)", -1), ("clears", 0)]:
        tool.setCurrentText(choice)
        window.click_canvas(*centre)
        assert label_of(project, region) == stored
    tool.setCurrentText("labels cancer")
    before = window.camera.center
    window.drag_canvas(80)
    assert window.camera.center != before
    assert project.label_counts()["cancer"] == 0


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


def test_answers_do_not_wait_for_training(window, project, monkeypatch):
    for key in "1212":
        window.press(key)
    released = threading.Event()
    monkeypatch.setattr(project.learner(), "refit", lambda: released.wait(30))
    try:
        for key in "222":
            window.press(key, settle=False)
            window.qtbot.waitUntil(lambda: not window.widget.session.is_moving)
        assert project.learner().status().answers == 7
        assert window.widget.session.jobs.busy("model")
    finally:
        released.set()


def test_the_ratio_and_margin_reach_the_loop_and_the_keys_come_back(window, project):
    window.push("Class ratio")
    scroller = window.widget.tabs.currentWidget()
    window.qtbot.wait(20)
    scroller.ensureWidgetVisible(window.button("Apply"))
    window.type_into(window.field("benign", QAbstractSpinBox), "3")
    window.field("Margin", QDoubleSpinBox).setValue(0.1)
    window.push("Apply")
    strategy = project.learner().settings.strategy
    assert (strategy.quota, strategy.margin) == ({"cancer": 1, "benign": 3}, 0.1)
    assert project.label_log().empty
    window.press("1")
    assert project.label_counts()["cancer"] == 1


def test_the_window_follows_the_console(window, project):
    (pushed,) = window.viewer.window._qt_viewer.console_backlog
    assert pushed["project"]() is project
    learner = pushed["learner"]()
    learner.annotate(learner.next_region(), "cancer")
    window.settle()
    assert window.widget.canvas.shows(learner.current)
    assert "cancer  (1)" in window.button("1   cancer").text()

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
