"""The viewer closes, or another project opens, while every kind of job is under way."""

import threading

import pytest
from qtpy.QtWidgets import QFileDialog

import napari_cbal as cbal
from napari_cbal.project.learner import Learner

JOBS = {
    cbal.Project: ["open_slide", "score_map", "feature_map", "summary", "problems", "review"],
    Learner: ["refit", "forecast", "costs", "advice"],
}
LONG_JOBS = {
    "Extract features": "extract_features",
    "Add files": "add_slides",
    "Select": "select_features",
}


class Gate:
    """Holds workers at the start of some methods, which then run as they are."""

    def __init__(self, monkeypatch):
        self.opened, self.methods, self.reached = threading.Event(), set(), set()
        self._monkeypatch = monkeypatch

    def hold(self, owner, name):
        real = getattr(owner, name)

        def held(*given, **named):
            if threading.current_thread() is not threading.main_thread():
                self.reached.add(name)
                self.opened.wait(60)
            return real(*given, **named)

        self.methods.add(name)
        self._monkeypatch.setattr(owner, name, held)


@pytest.mark.parametrize(
    ("ending", "long_job"),
    [
        ("close", "Extract features"),
        ("switch", "Extract features"),
        ("close", "Add files"),
        ("switch", "Select"),
    ],
)
def test_jobs_end_cleanly(
    window, new_project, cohort, truth, monkeypatch, caplog, ending, long_job
):
    with new_project() as first:
        for label in first.classes:
            first.annotate([region for region in truth if truth[region] == label][:30:3], label)
        last = list(first.slides.values())[-1]
        first.set_pixel_size(last.name, last.um_per_px * 1.01)  # Something to extract.
    session, second = window.widget.session, new_project()
    session.open(first.path)
    window.settle()

    gate = Gate(monkeypatch)
    for owner, names in [*JOBS.items(), (cbal.Project, [LONG_JOBS[long_job]])]:
        for name in names:
            gate.hold(owner, name)
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(cohort)], ""))
    window.widget.heat_map.choose(feature=second.feature_names[0])
    window.widget.heat_map.rescore()
    window.press("2", settle=False)
    window.open_tab("Review", settle=False)
    window.push("Labels", settle=False)
    window.open_tab("Plan", settle=False)
    window.open_tab("Slides", settle=False)
    window.push("Expert settings", settle=False)
    window.push(long_job, settle=False)
    window.qtbot.waitUntil(lambda: gate.reached == gate.methods, timeout=30_000)

    workers = [each for each in threading.enumerate() if each.name.startswith("cbal")]
    if ending == "close":
        window.viewer.close()
    else:
        session.use(second)
    gate.opened.set()
    window.qtbot.waitUntil(lambda: not any(each.is_alive() for each in workers), timeout=60_000)

    if ending == "switch":
        window.settle()
        assert not window.widget.activity.isVisible()
        assert not window.viewer.layers["labels"].data.any()
        assert window.widget.heat_map.confidence is None
        window.press("1")
        assert second.label_counts() == {"cancer": 1, "benign": 0}
    for thread in threading.enumerate():
        if thread.name == "cbal-closing":
            thread.join()
    with cbal.Project.open(first.path) as reopened:
        assert not reopened.read_only
        assert reopened.label_counts() == {"cancer": 10, "benign": 11}
    assert "Unexpected failure" not in caplog.text
