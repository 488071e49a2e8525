"""Start-up, whole slides, the paper's study, and pools of one and ten million regions (Linux).

It writes about 12 GB to its folder, and reuses the large projects that it finds there.
"""

import argparse
import shutil
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import dask
import numpy as np
import pandas as pd

import napari_cbal as cbal
from napari_cbal.slides.regions import read_regions
from tests.benchmarks.large_cohorts import (
    answer,
    in_new_process,
    labelled_project,
    oracle,
    write_cohort,
)

TO_FIRST_QUERY = """
    import sys, napari_cbal as cbal
    project = cbal.Project.create(sys.argv[1])
    project.add_slides(sys.argv[2])
    project.extract_features(closer_look=False)
    assert project.learner().next_region()
"""


def start_up(_):
    for name, code in [
        ("import napari_cbal", "import napari_cbal"),
        (
            "cbal --help",
            "from napari_cbal.cli.main import main; main(['-h'], standalone_mode=False)",
        ),
    ]:
        print(f"{name}: {median(in_new_process(code)[0] for _ in range(5)):.2f} s")


def whole_slide(folder):
    with TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        cohort = write_cohort(scratch / "slides", 1, (100_000, 150_000), 0.25, (1, 4, 16, 64))
        seconds, peak_gb = in_new_process(TO_FIRST_QUERY, scratch / "study.cbal", cohort)
    print(f"150k x 100k slide, all tissue, file to first query: {seconds:.1f} s, {peak_gb:.2f} GB")


def papers_study(folder):
    with TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        cohort = write_cohort(scratch / "slides", 100, (70_656, 3072), 0.25, (1, 4, 16), 0.3)
        seconds, peak_gb = in_new_process(TO_FIRST_QUERY, scratch / "study.cbal", cohort)
        with cbal.Project.open(scratch / "study.cbal") as project:
            regions = len(project.regions())
    print(f"100 biopsies, {regions:,} regions, to first query: {seconds:.1f} s, {peak_gb:.2f} GB")


def cores(folder):
    with TemporaryDirectory(dir=folder) as name, cbal.Project.create(Path(name) / "p") as project:
        project.add_slides(write_cohort(Path(name) / "slides", 20))
        seconds = {1: [], 2: []}
        for threads in (2, 1, 2, 1, 2, 1):
            shutil.rmtree(project.path / "cache", ignore_errors=True)
            with dask.config.set(num_workers=threads):
                start = time.perf_counter()
                regions = project.extract_features().regions
                seconds[threads].append(time.perf_counter() - start)
        cells = {name: np.nonzero(project.tissue_map(name)) for name in project.slides}
        start = time.perf_counter()
        for slide, (rows, cols) in cells.items():
            read_regions(project.open_slide(slide), project.grid, rows, cols)
        decoding = time.perf_counter() - start
    one, two = median(seconds[1]), median(seconds[2])
    print(f"Extraction: {regions / one:,.0f} regions/s on one core, {one / two:.2f} x that on two")
    print(f"Extraction takes {one / decoding:.1f} x the time of decoding alone")


def refit(folder):
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling
    from sklearn.linear_model import LogisticRegression

    with cbal.Project.open(labelled_project(folder / "million", 100)) as project:
        ours = np.mean(answer(project, project.learner(), 100))  # With one new draw of candidates.
        project.export("features", folder / "features.parquet")
        for _ in range(100):
            project.undo()
        table = pd.read_parquet(folder / "features.parquet")
        features, label = table[list(project.feature_names)].to_numpy(), oracle(project)
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    known = table.label.map({"cancer": 1, "benign": 0}).to_numpy(float, na_value=np.nan, copy=True)
    rule = SklearnClassifier(
        LogisticRegression(class_weight="balanced", max_iter=1000), classes=[0, 1]
    )
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        [chosen] = UncertaintySampling(method="margin_sampling").query(features, known, rule)
        known[chosen] = label(table.loc[chosen]) == "cancer"
        seconds.append(time.perf_counter() - start)
    print(
        f"Refit and next query, {len(table):,} regions: {ours * 1000:.0f} ms, "
        f"{median(seconds) / ours:.1f} x scikit-activeml"
    )


def reopening(folder):
    code = """
        import sys, napari_cbal as cbal
        assert cbal.Project.open(sys.argv[1]).learner().next_region()
    """
    path = labelled_project(folder / "ten-million", 1000, answers=300)
    seconds, peak_gb = np.median([in_new_process(code, path) for _ in range(3)], axis=0)
    print(
        f"1,000 slides, 10M regions, 300 answers, to first query: {seconds:.1f} s, {peak_gb:.2f} GB"
    )


CASES = {
    case.__name__: case for case in (start_up, whole_slide, papers_study, cores, refit, reopening)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--folder", type=Path, help="By default, a temporary one.")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        for case in options.cases:
            CASES[case](options.folder or Path(temporary))
