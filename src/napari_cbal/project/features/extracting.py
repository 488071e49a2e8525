"""Extracting a cohort's features through dask: on all cores, in bounded memory, resumably."""

import uuid
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

from napari_cbal.core.errors import NotReadyError, SlideError
from napari_cbal.core.progress import Progress, stage
from napari_cbal.features.extractor import Extractor
from napari_cbal.features.networks.default_network import NotDownloaded
from napari_cbal.features.registry import Features
from napari_cbal.features.sets.detailed import DETAILED, FIRST_LOOK, OFFLINE
from napari_cbal.project.cohort.repairs import take_changed_files
from napari_cbal.project.features.areas import AreaDone, areas_of, extract_area, survey_slide
from napari_cbal.project.features.choosing import choose_features
from napari_cbal.project.features.progress import ExtractionProgress
from napari_cbal.project.features.tasks import Graph, Runner, Scheduler, graph_runner
from napari_cbal.project.slide_data.slide_features import SlideFeatures
from napari_cbal.project.workspace import Workspace
from napari_cbal.runtime.notices import notify

FIRST_LOOK_SHARE = 0.1  # Of the progress, when the closer look follows.


@dataclass(frozen=True)
class Extraction:
    """What a run of extraction did."""

    slides: int
    """Slides that it completed; those that were already complete are not counted."""
    regions: int
    unreadable: dict[str, int]
    """Regions left out because the file is corrupt there, for each slide that has any."""


def extract(
    workspace: Workspace,
    features: Features | None,
    progress: Progress,
    scheduler: Scheduler = None,
    *,
    closer_look: bool = True,
) -> Extraction:
    """Bring every slide's features up to date. A slide that fails does not stop the others."""
    if not workspace.state.slides:
        raise NotReadyError("The project has no slides yet. Add some first.")
    with graph_runner(scheduler) as run_graph:
        extractor = choose_features(workspace, features)
        run = _Run(workspace, run_graph, take_changed_files(workspace))
        workspace.announce("features")
        if closer_look and extractor is FIRST_LOOK:
            done = run.describe_all(extractor, stage(progress, 0, FIRST_LOOK_SHARE))
            if _has_network(workspace):
                done = run.describe_all(DETAILED, stage(progress, FIRST_LOOK_SHARE, 1))
            progress(1, 1)
        else:
            done = run.describe_all(extractor, progress)
    for name, regions in run.unreadable.items():
        notify(f"{name}: {regions} regions are corrupt in the file and were left out.")
    if run.failures:
        first, *others = run.failures.values()
        more = f" {len(others)} more slides failed too." if others else ""
        raise SlideError(f"{first}{more} Any other slides are ready.")
    return Extraction(*done, dict(run.unreadable))


def _has_network(workspace: Workspace) -> bool:
    """Offline, the project settles for its first look, and records that."""
    try:
        DETAILED.load()
    except NotDownloaded:
        with workspace.writing() as state:
            if state.extractor is FIRST_LOOK:
                workspace.commit(extractor=OFFLINE)
        notify(OFFLINE.note)
        return False
    return True


@dataclass
class _Run:
    workspace: Workspace
    run_graph: Runner
    failures: dict[str, SlideError]
    unreadable: Counter[str] = field(default_factory=Counter)

    def describe_all(self, extractor: Extractor, progress: Progress) -> tuple[int, int]:
        """Returns how many slides and regions it described."""
        jobs = self._jobs(extractor)
        graph, areas = _graph(jobs)
        reporter = ExtractionProgress(
            self.workspace, extractor, jobs, areas.values(), self.failures
        )
        described, finished = Counter[str](), count(1)

        def finish(key: Any, result: AreaDone | SlideError) -> None:
            name = areas[key]
            if isinstance(result, SlideError):
                self.failures[name] = result
            else:
                described[name] += result.described
                if len(result.unreadable[0]):
                    self.unreadable[name] += len(result.unreadable[0])
                    jobs[name].tissue.mark_unreadable(*result.unreadable)
                reporter.add_area(name)
            progress(next(finished), len(areas))

        with closing(reporter):
            progress(0, max(len(areas), 1))
            self.run_graph(graph, list(areas), finish)
        return len(jobs), described.total()

    def _jobs(self, extractor: Extractor) -> dict[str, SlideFeatures]:
        """Held-out slides come last: labelling can do without them."""
        state, jobs = replace(self.workspace.state, extractor=extractor), {}
        for entry in sorted(state.slides.values(), key=lambda entry: entry.held_out):
            job = state.features(entry)
            if job.is_complete or entry.name in self.failures:
                continue
            if extractor.is_imported:
                self.failures[entry.name] = SlideError(
                    f"Slide {entry.name!r} has no imported vectors, and pixels cannot give them. "
                    "Import its embeddings, or choose other features."
                )
            else:
                jobs[entry.name] = job
        return jobs


def _graph(jobs: dict[str, SlideFeatures]) -> tuple[Graph, dict[tuple[str, str], str]]:
    """The tasks, and the slide of each one that describes an area."""
    graph: dict[Any, Any] = {}
    areas: dict[tuple[str, str], str] = {}
    run = uuid.uuid4().hex  # A cluster would reuse the results of an earlier run with equal keys.
    for number, (name, job) in enumerate(reversed(jobs.items())):
        graph[f"survey-{run}", number] = (partial(survey_slide, job),)
        for area in areas_of(job):
            # dask starts from the highest key, so slides finish in the order of `jobs`.
            key = f"area-{run}", f"{len(areas):09d}"
            graph[key] = (partial(extract_area, area), (f"survey-{run}", number))
            areas[key] = name
    return graph, areas
