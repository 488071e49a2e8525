"""Every job through Python and the command line, at a usual size and at ten times that.

The usual size is 100 slides of 1,024 regions with 500 answers, and a table of 10,000 nuclei.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import shapely

import napari_cbal as cbal
from tests.benchmarks.large_cohorts import answer, write_cohort

SIDE_PX = 960


def write_outlines(folder, slides):
    """100 round outlines on each of the slides."""
    folder.mkdir()
    for number, slide in enumerate(slides):
        centres = np.random.default_rng(number).uniform(0, SIDE_PX, (100, 2))
        outlines = [
            {
                "type": "Feature",
                "geometry": shapely.geometry.mapping(shape),
                "properties": {"classification": "cancer" if place < 5 else "benign"},
            }
            for place, shape in enumerate(shapely.buffer(shapely.points(centres), 25))
        ]
        (folder / f"{slide}.geojson").write_text(json.dumps(outlines))
    return folder


def write_nuclei(path, cases):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(cases), 100)
    values = random.normal(size=(len(patient), 25)) + 0.3 * (patient % 2)[:, None]
    table = pd.DataFrame(values).add_prefix("feature ")
    table.assign(patient=patient, diagnosis=np.where(patient % 2, "cancer", "benign")).to_csv(
        path, index=False
    )
    return path


def time_jobs(folder, slides):
    seconds, path = {}, folder / "study.cbal"

    @contextmanager
    def timed(job, interface="Python"):
        start = time.perf_counter()
        yield
        seconds[job, interface] = time.perf_counter() - start
        print(slides, job, interface, f"{seconds[job, interface]:.3f}", file=sys.stderr)

    def command(job, *arguments):
        program = shutil.which("cbal", path=Path(sys.executable).parent)
        with timed(job, "command"):
            subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)

    cohort = write_cohort(folder / "slides", slides, (SIDE_PX, SIDE_PX))
    nuclei = write_nuclei(folder / "nuclei.csv", slides)
    with cbal.Project.create(path) as project:
        with timed("add slides"):
            project.add_slides(cohort)
        held_out = project.hold_out(0.3)
        with timed("extract"):
            project.extract_features()
        learner = project.learner()
        answers = answer(project, learner, 5 * slides)
        seconds["50th answer and next query", "Python"] = np.mean(answers[25:75])
        seconds["last answer and next query", "Python"] = np.mean(answers[-100:])
        trained = sorted(project.slides.keys() - set(held_out))
        outlines = write_outlines(folder / "outlines", trained[: slides // 10])
    with timed("open to first query"):
        project = cbal.Project.open(path)
        learner = project.learner()
        learner.next_region()
    with project:
        jobs = {
            "undo": learner.undo,
            "redo": learner.redo,
            "forecast": learner.forecast,
            "advice": learner.advice,
            "review": project.review,
            "regions": project.regions,
            "predict": project.predict,
            "import": lambda: project.import_annotations(outlines),
            "simulate": lambda: project.simulate(trials=2, budget=40),
            "draw audit": project.audit,
            "300 audit answers": lambda: answer(project, project.audit(), 300),
            "estimate": project.estimate,
            "export": lambda: project.export("outlines", folder / "out"),
            "report": lambda: project.write_report(folder / "report.html"),
            "evaluate": lambda: cbal.estimate_error(
                cbal.read_measurements(nuclei), "diagnosis", "patient"
            ),
        }
        for job, run in jobs.items():
            with timed(job):
                run()
    command("add slides", "create", folder / "again.cbal", cohort)
    command("extract", "extract", folder / "again.cbal")
    command("import", "import", folder / "again.cbal", outlines)
    command("forecast", "cost", path)
    command("predict", "predict", path, "--out", folder / "scores.parquet")
    command("simulate", "simulate", path, "--trials", 2, "--budget", 40, "--out", folder / "runs")
    command("export", "export", path, "outlines", folder / "out")
    command("report", "report", path, "--out", folder / "report.html")
    command("evaluate", "evaluate", nuclei)
    return pd.Series(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slides", type=int, nargs="+", default=[100, 1000])
    columns = {}
    for slides in parser.parse_args().slides:
        with TemporaryDirectory() as scratch:
            columns[slides] = time_jobs(Path(scratch), slides)
    table = pd.DataFrame(columns).unstack(sort=False).swaplevel(axis=1).sort_index(axis=1)
    print(table.round(3).to_string(na_rep=""))
