"""The viewer closes, or another project opens, while every kind of job is under way."""

import pytest
from qtpy.QtWidgets import QFileDialog

import napari_cbal as cbal
from napari_cbal.project.training.learner import Learner
from tests.gui.gate import Gate

JOBS = {
    cbal.Project: ["open_slide", "score_map", "feature_map", "worklist", "problems", "review"],
    Learner: ["refit", "forecast", "costs", "advice", "doubtful"],
}
LONG_JOBS = {
    "Extract features": "extract_features",
    "Add files": "add_slides",
    "Select": "select_features",
}


@pytest.mark.parametrize(
    ("ending", "long_job"), [("close", "Extract features"), *(("switch", job) for job in LONG_JOBS)]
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
    window.press("2", settle=False)
    session.chosen = session.shown.entry.name
    window.open_tab("Outline", settle=False)
    window.open_tab("Outline", "Review", settle=False)
    window.choose("List", "My labels", settle=False)
    window.open_tab("Teach", ["Plan", "Answers so far"], settle=False)
    window.open_tab("Project", settle=False)
    window.push("Settings", settle=False)
    window.push("Keep only the best", settle=False)
    window.push(long_job, settle=False)
    gate.interrupt(window, second if ending == "switch" else None)

    if ending == "switch":
        window.settle()
        assert not window.widget.activity.isVisible()
        assert not window.viewer.layers["labels"].data.any()
        assert window.widget.heat_map.confidence is None
        window.open_tab("Teach", "Questions")
        window.press("1")
        assert second.label_counts() == {"cancer": 1, "benign": 0}
    with cbal.Project.open(first.path) as reopened:
        assert not reopened.read_only
        assert reopened.label_counts() == {"cancer": 10, "benign": 11}
    assert "Unexpected failure" not in caplog.text
