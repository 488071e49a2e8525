"""The learner's time for an answer, and a map's time to redraw, at a million regions.

    python -m tests.benchmarks.map_speed FOLDER

99 slides have 10,000 regions and one has 20,000. It fails if a redraw takes over 200 ms, or if an
answer costs over twice as much with 800,000 imported labels as with 80,000.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import napari_cbal as cbal
from napari_cbal.core.history import Source, new_marks
from napari_cbal.project.labels.addressing import ids_of
from napari_cbal.project.labels.labelling import record_unasked
from tests.benchmarks.big_slides import write_big_slide
from tests.benchmarks.cohorts import copy_of
from tests.benchmarks.large_cohorts import write_cohort

REDRAW_MS = 200


def label_of(region):
    """A round tumour that covers 4% of each slide."""
    return "cancer" if (region.row - 40) ** 2 + (region.col - 30) ** 2 < 128 else "benign"


def cpu_ms(job, *arguments):
    start = time.process_time()
    job(*arguments)
    return 1000 * (time.process_time() - start)


def show(name, times):
    median, high = np.percentile(times, [50, 95])
    print(f"{name}: median {median:.0f} ms, 95% {high:.0f}, longest {max(times):.0f}", flush=True)
    return median, high


def answer_times(learner, count):
    """What a key press waits for, and the new plan that is made behind it."""

    def press():
        learner.annotate(learner.current, label_of(learner.current))
        return learner.next_region(wait=False), learner.status()

    learner.next_region()
    return np.array([(cpu_ms(press), cpu_ms(learner.refit)) for _ in range(count)]).T


def redraw_times(project, slide, count):
    def redraw(region):
        project.annotate(region, label_of(region))
        project.score_map(slide)

    project.score_map(slide)
    cells = np.random.default_rng(0).integers(100, size=(count, 2)).tolist()
    return [cpu_ms(redraw, cbal.Region(slide, *cell)) for cell in cells]


def import_labels(project, slides):
    cells = project.regions(slides)
    labels = [label_of(cell) != "cancer" for cell in cells.itertuples()]
    with project._workspace.writing() as state:
        record_unasked(project._workspace, new_marks(ids_of(state, cells), labels, Source.IMPORT))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="Its extracted project is reused.")
    parser.add_argument("--answers", type=int, default=1500)
    options = parser.parse_args()
    if not (template := options.folder / "study.cbal").exists():
        with cbal.Project.create(template) as project:
            project.add_slides(write_cohort(options.folder / "slides", 99))
            project.add_slides(
                write_big_slide(options.folder / "large.tif", (3000, 6000), 4, (1, 4), 1)
            )
            project.extract_features("default")

    with copy_of(template) as project:
        presses, plans = answer_times(project.learner(), options.answers)
        show("Storing an answer and taking the next query", presses[-200:])
        show("The plan behind it", plans[-200:])
        print(f"All plans together: {plans.sum() / 1000:.0f} s; the longest {plans.max():.0f} ms")
        redraw = show("A label and its slide's map", redraw_times(project, "large", 40))[1]

    if not (alone := options.folder / "detailed.cbal").exists():
        with cbal.Project.create(alone) as project:
            project.add_slides(options.folder / "large.tif")
            project.extract_features("detailed")
    with copy_of(alone) as project:
        project.annotate(cbal.Region("large", 40, 30), "cancer")
        answer_times(project.learner(), 60)
        times = redraw_times(project, "large", 40)
        redraw = max(redraw, show("The same with a new project's features", times)[1])

    costs = {}
    for count in 8, 80:
        with copy_of(template) as project:
            import_labels(project, [*project.slides][:count])
            times = answer_times(project.learner(), 80).sum(axis=0)[40:]  # Past the teaching.
            costs[count] = show(f"An answer and its plan, {count}0,000 labels", times)[0]
    sys.exit(int(redraw > REDRAW_MS or costs[80] > 2 * costs[8]))


if __name__ == "__main__":
    main()
