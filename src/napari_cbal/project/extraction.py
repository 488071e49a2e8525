"""Extracting a cohort's features through dask: on all cores, in bounded memory, resumably."""

import logging
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from napari_cbal.features.registry import Features, extractor_for
from napari_cbal.project.slide_features import AREA_PX, SlideFeatures, open_entry
from napari_cbal.project.tasks import Runner, Scheduler, graph_runner
from napari_cbal.project.upkeep import take_changed_files
from napari_cbal.project.workspace import Workspace
from napari_cbal.records.arrays import Bools, Ints
from napari_cbal.records.errors import NotReadyError, ProjectError, SlideError
from napari_cbal.records.progress import Progress
from napari_cbal.slides.slide import Slide
from napari_cbal.store.cache import BLOCK, TISSUE, UNREADABLE

Area = tuple[slice, slice]
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extraction:
    """What a run of extraction did."""

    slides: int
    """Slides that it completed; those that were already complete are not counted."""
    regions: int
    unreadable: dict[str, int]
    """Regions left out because the file is corrupt there, for each slide that has any."""


def extract(
    workspace: Workspace, features: Features | None, progress: Progress, scheduler: Scheduler = None
) -> Extraction:
    """Bring every slide's cache up to date. A slide that fails does not stop the others."""
    if not workspace.slides:
        raise NotReadyError("The project has no slides yet. Add some first.")
    with graph_runner(scheduler) as run_graph:
        _choose_features(workspace, features)
        return _extract_all(workspace, run_graph, progress)


def _extract_all(workspace: Workspace, run_graph: Runner, progress: Progress) -> Extraction:
    failures = take_changed_files(workspace)
    workspace.events.features.emit()
    jobs = {
        name: workspace.features(entry)
        for name, entry in workspace.slides.items()
        if name not in workspace.extracted and name not in failures
    }
    graph: dict[Any, Any] = {}
    areas: dict[tuple[str, str], str] = {}
    run = uuid.uuid4().hex  # A cluster would reuse the results of an earlier run with equal keys.
    for number, (name, job) in enumerate(reversed(jobs.items())):
        graph[f"survey-{run}", number] = (partial(_survey, job),)
        for area in _areas(job):
            # dask starts from the highest key, so slides finish in the cohort's order.
            key = f"area-{run}", f"{len(areas):09d}"
            graph[key] = (partial(_extract_area, area), (f"survey-{run}", number))
            areas[key] = name

    remaining, described, unreadable = Counter(areas.values()), Counter[str](), Counter[str]()

    def finish(key: Any, result: "_AreaDone | SlideError") -> None:
        name = areas[key]
        remaining[name] -= 1
        if isinstance(result, SlideError):
            failures[name] = result
        else:
            described[name] += result.described
            if len(result.unreadable[0]):
                unreadable[name] += len(result.unreadable[0])
                states = jobs[name].states()
                states[result.unreadable] = UNREADABLE
                jobs[name].cache.write_tissue(states)
        if not remaining[name] and name not in failures:
            _complete(workspace, jobs[name])
        progress(len(areas) - remaining.total(), len(areas))

    progress(0, max(len(areas), 1))
    run_graph(graph, list(areas), finish)
    for name, count in unreadable.items():
        logger.warning("%s: %d regions are corrupt in the file and were left out.", name, count)
    if failures:
        first, *others = failures.values()
        more = f" {len(others)} more slides failed too." if others else ""
        raise SlideError(f"{first}{more} Any other slides are ready.")
    return Extraction(len(jobs), described.total(), dict(unreadable))


def _choose_features(workspace: Workspace, features: Features | None) -> None:
    extractor = None if features is None else extractor_for(features, workspace.grid)
    with workspace.writing():
        if extractor is not None:
            if extractor.recipe != workspace.extractor.recipe:
                workspace.database.save_settings(features=extractor.recipe, columns=None)
                workspace.columns = ()
            workspace.extractor = extractor
        workspace.find_extracted()


def _complete(workspace: Workspace, job: SlideFeatures) -> None:
    job.cache.mark_complete()
    with workspace.lock:
        entry = workspace.slides_by_id.get(job.entry.id)
        if entry and workspace.features(entry).cache == job.cache:  # Nothing changed meanwhile.
            workspace.extracted |= {entry.name}
    workspace.events.features.emit()


def _areas(job: SlideFeatures) -> Iterator[Area]:
    side = BLOCK * max(1, round(AREA_PX / (BLOCK * job.extractor.side_px(job.grid))))
    rows, cols, _ = job.cache.shape
    for top, left in product(range(0, rows, side), range(0, cols, side)):
        yield slice(top, min(top + side, rows)), slice(left, min(left + side, cols))


@dataclass(frozen=True)
class _Survey:
    job: SlideFeatures
    slide: Slide
    wanted: Bools
    """Tissue cells whose block is not stored yet."""


@dataclass(frozen=True)
class _AreaDone:
    described: int
    unreadable: tuple[Ints, Ints]


def _survey(job: SlideFeatures) -> _Survey | SlideError:
    if not job.project_folder.is_dir():
        raise ProjectError(
            f"A worker cannot see {job.project_folder}. Keep the project and its slides on "
            "storage that every worker has under the same path."
        )
    try:
        slide, wanted = open_entry(job.entry), job.states() == TISSUE
    except SlideError as error:
        return error
    return _Survey(job, slide, wanted & ~job.cache.stored_cells())


def _extract_area(area: Area, survey: _Survey | SlideError) -> _AreaDone | SlideError:
    if isinstance(survey, SlideError):
        return survey
    job, cells = survey.job, np.nonzero(survey.wanted[area])
    rows, cols = cells[0] + area[0].start, cells[1] + area[1].start
    if not len(rows):
        return _AreaDone(0, (rows, cols))
    try:
        vectors = job.extractor.describe(survey.slide, job.grid, rows, cols)
    except SlideError as error:
        return error
    job.cache.add(rows, cols, vectors)
    corrupt = np.isnan(vectors[:, 0])
    return _AreaDone(int((~corrupt).sum()), (rows[corrupt], cols[corrupt]))
