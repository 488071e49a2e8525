"""The Audit tab, and what the other tabs hide while it asks."""

from html import escape

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDoubleSpinBox, QLineEdit

import napari_cbal as cbal
from napari_cbal.gui.tabs.outline.review import ReviewPage
from napari_cbal.gui.widgets.preferences import reader_name
from napari_cbal.gui.widgets.status import NextStep
from napari_cbal.gui.widgets.tables import ResultTable

HELD_OUT = ["synthetic-patient-01", "synthetic-patient-02"]


def label_some(project, truth):
    for label in project.classes:
        regions = [r for r in truth if truth[r] == label and not project.slides[r.slide].held_out]
        project.annotate(regions[:: len(regions) // 15], label)


def gives_hints(window):
    layers = window.viewer.layers
    has_map = np.isfinite(layers["confidence: cancer"].data).any() or "Heat map" in window.words()
    return bool(has_map or layers["labels"].data.any() or layers["borders of the calls"].data.any())


def test_an_audit_is_blind_until_its_results_are_asked_for(window, tools, project, truth, answer):
    window.open_tab("Audit")
    assert "no classifier to audit" in window.words()
    label_some(project, truth)
    window.settle()
    window.type_into(window.field("Regions", QLineEdit), "80")
    window.push("Start the audit")
    audit = project.audit()
    for _ in range(2):
        region = audit.current
        assert window.widget.canvas.shows(region)
        assert not gives_hints(window)
        window.push(f"   {truth[region]}")
    assert (project.label_log()["seconds"].tail(2) > 0).all(), "the report gives the audit's time"
    window.press("S")
    assert "2 of 80 answered, 1 skipped" in window.words()
    window.press("Ctrl+Z")
    assert (audit.answered, audit.skipped) == (2, 0)

    for tab in ("Teach", "Outline", "Results"):
        window.open_tab(tab)
        assert np.isnan(window.viewer.layers["confidence: cancer"].data).all()
    assert "The audit is not finished" in window.words()
    window.open_tab("Audit")
    answer(audit, 68)  # As from the console.
    window.settle()
    assert window.widget.canvas.shows(audit.current)
    assert not gives_hints(window)

    window.push("Stop here")
    window.press("1")
    assert (audit.answered, audit.results_seen) == (70, False)
    window.push("Show the results")
    estimate = audit.estimate()
    assert estimate.record.maps_seen_during == ()
    assert f"{estimate.maps.specificity.value:.3f}" in window.words()
    assert all(escape(finding) in window.words() for finding in estimate.findings)
    window.push("Curves and matrix")
    assert "Training went on after that: no" in tools.close_result()[0]
    window.push("Walk the mistakes")
    mistakes = audit.mistakes()
    assert window.find(ReviewPage).items.count() == len(mistakes) > 0
    assert window.widget.canvas.shows(cbal.Region(*mistakes.iloc[0][["slide", "row", "col"]]))

    window.open_tab("Audit")
    window.push("Continue")
    assert "Sensitivity" not in window.words()
    assert not gives_hints(window)
    window.push("Stop here")
    window.push("Another audit")
    window.type_into(window.field("Regions", QLineEdit), "200")
    window.push("draw another")
    assert project.audit().number == 2

    answer(project.audit(), 200)
    window.open_tab("Results")
    window.type_into(window.field("Or a sensitivity of", QLineEdit), "0.6")
    window.push("Set from the audit")
    chosen = project.threshold
    assert window.field("Threshold", QDoubleSpinBox).value() == pytest.approx(chosen, abs=0.011)
    project.set_threshold(sensitivity=0.6)
    assert project.threshold == chosen != 0.5


def test_no_tab_shows_held_out_scores_until_the_results_are_seen(window, project, truth, answer):
    project.hold_out(patients=HELD_OUT)
    label_some(project, truth)

    def shows_scores(name):
        """On the canvas, as hot spots, and in the table of results."""
        window.widget.session.choose(name)
        window.open_tab("Outline", "Review")
        scores = window.viewer.layers["confidence: cancer"].data
        window.choose("List", "Hot spots")
        found = {bool(np.isfinite(scores).any()), bool(window.find(ReviewPage).items.count())}
        window.open_tab("Results")
        patient = project.slides[name].patient
        return {
            *found,
            bool(window.find(ResultTable).findItems(patient, Qt.MatchFlag.MatchExactly)),
        }

    assert shows_scores("synthetic-01") == {False}
    audit = project.audit(20)
    answer(audit, 20)  # Its answers can still be undone.
    assert shows_scores("synthetic-01") == {False}
    assert "hidden until you have seen" in window.words()
    assert "synthetic-01" not in audit.estimate().record.maps_seen_before
    window.settle()
    assert shows_scores("synthetic-01") == {True}
    window.open_tab("Audit")
    window.push("Show the results")
    window.push("Map the held-out slides")
    assert not any(entry.held_out for entry in project.slides.values())


def test_a_blind_count_gives_the_chosen_slide_an_interval(window, trained, truth, answer):
    slide = window.widget.session.shown.entry.name
    window.widget.session.choose(slide)
    window.open_tab("Audit", "A slide's area")
    window.push("Start the count")
    count = trained.measure()
    assert count.slides == [slide]
    assert not gives_hints(window)
    window.push(f"   {truth[count.current]}")
    assert "1 of 50 answered" in window.words()
    answer(count, 49)
    window.settle()
    row, table = trained.summary([slide]).iloc[0], window.find(ResultTable)
    interval = f"{row.percent_low_cancer:g} to {row.percent_high_cancer:g}"
    assert table.findItems(interval, Qt.MatchFlag.MatchExactly)


def test_a_second_reader_answers_blind_and_disagreements_are_settled(
    window, trained, truth, answer
):
    window.type_into(window.find(NextStep).findChild(QLineEdit), "Dr A")
    window.press("Return")
    assert trained.author == reader_name() == "Dr A"
    answer(trained.audit(20), 20)
    window.open_tab("Audit", "Second reader")
    window.type_into(window.field("Second reader", QLineEdit), "Dr B")
    window.push("Start the second read")
    (read,) = trained.second_reads
    disputed = read.current
    assert not gives_hints(window)
    window.press("2" if truth[disputed] == "cancer" else "1")
    answer(read, 19)
    window.settle()
    window.push("Show the agreement")
    for title, measure in read.agreement().measures.items():
        assert f"{escape(title)}</td><td>{measure.value:.3f}" in window.words()
    assert not trained.audit().results_seen
    window.push("Settle the disagreements (1)")
    assert window.widget.canvas.shows(disputed)
    assert f"Dr A: {truth[disputed]}. Dr B:" in window.words()
    window.press("1")
    assert trained.disagreements().empty
    assert trained.label_map(disputed.slide)[disputed[1:]] == 1
