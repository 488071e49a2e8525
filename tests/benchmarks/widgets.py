"""Each long job from its real button: its wall time, and the event loop's longest stall in it.

The inputs are those of every_feature. A job has ended when all workers are idle and their replies
are drawn, so the refit and the heat map that follow a change of labels count as part of it.

    xvfb-run -a -s "-screen 0 1366x768x24" python -m tests.benchmarks.widgets --slides 100
"""

import argparse
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QLineEdit

import napari_cbal as cbal
from tests.benchmarks.every_feature import SIDE_PX, write_outlines
from tests.benchmarks.large_cohorts import answer, write_cohort
from tests.gui.driver import scratch_window
from tests.gui.tool_driver import Tools

BEAT_MS = 2


class Stopwatch:
    def __init__(self, tools, clock):
        self.tools, self.clock, self.rows = tools, clock, {}
        self.failures = []
        tools.window.widget.session.jobs.failed.connect(self.failures.append)

    @contextmanager
    def timing(self, job):
        """A timer beats whenever the event loop is free, so the longest gap is the stall."""
        self.tools.window.settle()
        beats, timer = [self.clock()], QTimer(timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: beats.append(self.clock()))
        timer.start(BEAT_MS)
        yield
        timer.stop()
        beats.append(self.clock())
        assert not self.failures, self.failures
        self.rows[job] = {"seconds": beats[-1] - beats[0], "stall_ms": 1000 * np.diff(beats).max()}
        print(job, *(f"{each:.2f}" for each in self.rows[job].values()), file=sys.stderr)

    def push(self, job, words, path=""):
        with self.timing(job):
            self.tools.push(words, path)


def close_project(window):
    window.widget.session.close()
    window.qtbot.wait(500)  # The layers go in a later turn of the event loop.


def prepare(watch, folder, slides):
    """From no project to one with answers, which is left closed."""
    window, session = watch.tools.window, watch.tools.window.widget.session
    window.type_into(window.field("In folder", QLineEdit), str(folder))
    window.push("Create project")
    watch.push("add slides", "Add files", write_cohort(folder / "slides", slides, (SIDE_PX,) * 2))
    watch.push("extract", "Extract features")
    path = session.project.path
    close_project(window)
    with cbal.Project.open(path) as project:
        answer(project, project.learner(), 5 * slides)
    return path


def time_jobs(watch, folder, slides):
    tools, window = watch.tools, watch.tools.window
    watch.push("open", "Open a project", prepare(watch, folder, slides))
    project = window.widget.session.project
    trained = list(project.slides)
    with watch.timing("heat map"):
        window.press("2")
        window.press("W")
    for job, *tab in (
        ("forecast", "Teach", "Plan"),
        ("slide table", "Project"),
        ("worklist", "Outline"),
    ):
        with watch.timing(job):
            window.open_tab(*tab)
    window.push("Lasso")
    turns = np.linspace(0, 2 * np.pi, 60)
    side_um = SIDE_PX * project.slides[trained[0]].um_per_px
    with watch.timing("lasso"):
        window.drag(*side_um * (0.5 + 0.45 * np.column_stack([np.sin(turns), np.cos(turns)])))
    window.press("Ctrl+Z")
    for job, key in (("gallery", "G"), ("gallery page", "2"), ("sign off", "F")):
        with watch.timing(job):
            window.press(key)
    window.open_tab("Outline", "Review")
    with watch.timing("review"):
        window.choose("List", "My labels")

    window.open_tab("Project", "Import outlines")
    outlines = write_outlines(folder / "outlines", trained[: max(slides // 10, 1)])
    watch.push("import", "Import a folder", outlines)
    watch.push("undo", "Undo this import")
    tools.push("Import a folder", outlines)

    window.open_tab("Teach", ["Plan", "Compare the methods"])
    for label, value in (("Trials", "2"), ("Budget", "40")):
        window.type_into(window.field(label, QLineEdit), value)
    watch.push("simulate", "Run the experiment")
    tools.close_result()

    window.open_tab("Audit")
    watch.push("audit", "Start the audit")
    answer(project, project.audit(), 300)
    watch.push("estimate", "Show the results")
    with watch.timing("summary"):
        window.open_tab("Results", "Export")
    tools.choose("What", "merged")
    watch.push("export", "Export…", folder / "out")
    window.open_tab("Results")
    watch.push("report", "Write the report", folder / "report.html")
    with watch.timing("close"):
        close_project(window)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--slides", type=int, default=100)
    parser.add_argument("--cpu", action="store_true", help="Count the main thread's CPU time only.")
    options = parser.parse_args()
    slides, clock = options.slides, time.thread_time if options.cpu else time.perf_counter
    with TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        window = scratch_window(scratch)
        watch = Stopwatch(Tools(window, patch), clock)
        try:
            time_jobs(watch, Path(scratch), slides)
        finally:
            window.viewer.close()
    print(pd.DataFrame(watch.rows).T.round({"seconds": 2, "stall_ms": 0}).to_string())


if __name__ == "__main__":
    main()
