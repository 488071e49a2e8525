"""Adding slides to a project, and removing them."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_cbal.core.errors import ProjectError, SettingsError, SlideError
from napari_cbal.core.grid import Grid
from napari_cbal.core.patients import patient_id, people_of
from napari_cbal.core.progress import Progress
from napari_cbal.core.region_ids import MAX_GRID_SIDE
from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.exchange.tables.cohort_table import CohortRow
from napari_cbal.project.cohort.duplicates import find_copies
from napari_cbal.project.cohort.patients import commit_cohort
from napari_cbal.project.cohort.sources import Sources, rows_of
from napari_cbal.project.slide_data.slide_files import open_entry
from napari_cbal.project.state import ProjectState
from napari_cbal.project.workspace import Workspace
from napari_cbal.runtime.notices import notify
from napari_cbal.runtime.threads import in_threads
from napari_cbal.slides.opening import list_scenes, open_slide, slide_name
from napari_cbal.store import journal, slide_table

MAX_CELLS = 25_000_000  # 600 x 600 mm on the default grid.


def add_slides(
    workspace: Workspace,
    source: Sources,
    patient: str | None,
    um_per_px: float | None,
    same_patients: bool | None,
    progress: Progress,
    *,
    compare_pictures: bool = True,
) -> list[str]:
    """Add all of the slides or, if one cannot be analysed, none. Returns the new names."""
    state, rows = workspace.state, rows_of(source, um_per_px)
    found: dict[SlideEntry, bool] = {}
    progress(0, len(rows))
    files = in_threads(lambda row: dict(_inspect(state.grid, row, patient, um_per_px)), rows)
    with closing(files):
        for done, scenes in enumerate(files):
            progress(done, len(rows))
            found.update(scenes)
    copies = find_copies(state.entries(), _new_ones(state, found)) if compare_pictures else {}
    progress(len(rows), len(rows))
    with workspace.writing() as state:
        added = _numbered(workspace, _new_ones(state, found))
        ids = {entry.name: entry.id for entry in (*state.entries(), *added)}
        pairs = {(ids[copy], ids[twin]) for copy, twin in copies.items() if twin in ids}
        commit_cohort(workspace, [*state.entries(), *added], same_patients, pairs)
    if copies:
        (copy, twin), *others = copies.items()
        more = f" {len(others)} more slides are copies too." * bool(others)
        notify(
            f"Slide {copy!r} is a copy of {twin!r}.{more} Error estimates take the patients of "
            "copies for one, but areas count each slide, so remove the copies if you can."
        )
    if um_per_px and not any(found.values()):
        notify(
            f"Every file states its pixel size, so {um_per_px:g} µm was not used. To override a "
            "file's own, add that file alone or correct the slide's pixel size afterwards."
        )
    return [entry.name for entry in added]


def add_cores(
    workspace: Workspace, name: str, source: Path, same_patients: bool | None
) -> list[str]:
    """Replace a slide by the cores of its tissue microarray, each with its own patient."""
    from napari_cbal.exchange.annotations.cores import read_cores

    whole = workspace.state.slide(name)
    if whole.outline:
        raise SettingsError(f"{name!r} is a core already. Name the slide that holds the cores.")
    found = [core for core in read_cores(source, open_entry(whole)) if not core.is_missing]
    outlines = _core_outlines(whole, source, {core.name: core.outline for core in found})
    cores = [
        replace(
            whole, name=f"{name}-{core.name}", patient=core.patient, outline=wkb, held_out=False
        )
        for core, wkb in zip(found, outlines, strict=True)
    ]
    with workspace.writing() as state:
        others = _without(workspace, [name])
        if taken := next((core.name for core in cores if core.name in state.slides), None):
            raise ProjectError(f"The project has a slide {taken!r} already. Rename that core.")
        commit_cohort(workspace, [*others, *_numbered(workspace, cores)], same_patients)
    return [core.name for core in cores]


def remove_slides(workspace: Workspace, names: Iterable[str]) -> None:
    with workspace.writing():
        commit_cohort(workspace, _without(workspace, names))


def require_grid_fits(grid: Grid, entry: SlideEntry) -> None:
    rows, cols = grid.shape(entry.shape_px, entry.um_per_px)
    if rows * cols > MAX_CELLS or max(rows, cols) > MAX_GRID_SIDE:
        raise SlideError(
            f"At {entry.um_per_px:g} µm a pixel, {entry.path} has {rows * cols:,} regions, and the "
            f"limit is {MAX_CELLS:,}. Check the pixel size, or use larger regions."
        )


def _core_outlines(whole: SlideEntry, source: Path, cores: dict[str, Any]) -> list[bytes]:
    """As WKB. Where two cores overlap, the tissue could be either patient's, so neither gets it."""
    import shapely

    if not cores:
        raise SlideError(f"Every core in {source} is marked as missing. Correct that in QuPath.")
    outlines = np.array(list(cores.values()))
    scan, tree = shapely.box(0, 0, *whole.shape_px[::-1]), shapely.STRtree(outlines)
    own = []
    for place, (name, outline) in enumerate(cores.items()):
        if not scan.intersects(outline):
            raise SlideError(
                f"Core {name!r} of {source} lies outside slide {whole.name!r}. Check that the file "
                "was made on this slide, or mark the core as missing in QuPath."
            )
        others = np.setdiff1d(tree.query(outline), place)
        own.append(outline.difference(shapely.union_all(outlines[others])))
        if own[-1].is_empty:
            raise SlideError(
                f"Core {name!r} of {source} lies within other cores. Move it in QuPath."
            )
    return [outline.wkb for outline in own]


def _without(workspace: Workspace, names: Iterable[str]) -> list[SlideEntry]:
    state = workspace.state
    ids = {entry.id for entry in state.entries(names)}
    if in_use := ids & journal.slides_with_marks(workspace.database):
        raise ProjectError(
            f"Slide {state.slides_by_id[min(in_use)].name!r} has been labelled, and labels are "
            "never discarded. Exclude its regions instead."
        )
    return [entry for entry in state.entries() if entry.id not in ids]


def _numbered(workspace: Workspace, entries: list[SlideEntry]) -> list[SlideEntry]:
    first = slide_table.next_slide_id(workspace.database)
    return [replace(entry, id=id_) for id_, entry in enumerate(entries, first)]


def _inspect(
    grid: Grid, row: CohortRow, patient: str | None, if_unstated: float | None
) -> Iterator[tuple[SlideEntry, bool]]:
    """Each scene of a file as a slide, and whether its pixel size came from the user."""
    path = row.path.parent.resolve() / row.path.name  # A linked file keeps its own name.
    if str(path).encode(errors="replace").decode() != str(path):
        raise SlideError(f"{str(path)!a} is not spelt in UTF-8. Rename it.")
    stem = slide_name(row.path)
    for scene in list_scenes(row.path):
        slide, given = open_slide(row.path, row.um_per_px, scene.number), row.um_per_px
        if slide.um_per_px is None and if_unstated is not None:
            slide, given = open_slide(row.path, if_unstated, scene.number), if_unstated
        entry = SlideEntry(
            id=0,
            name=(row.name or stem) + scene.name.removeprefix(stem),
            path=path,
            patient=row.patient or patient_id(patient),
            held_out=False,
            um_per_px=slide.require_analysable(),
            shape_px=slide.shape_px,
            fingerprint=scene.fingerprint,
            scene=scene.number,
            pixel_revision=slide.pixel_revision,
        )
        require_grid_fits(grid, entry)
        yield entry, given is not None


def _new_ones(state: ProjectState, found: dict[SlideEntry, bool]) -> list[SlideEntry]:
    """Adding a slide again changes nothing, but one image must not stand under two names."""
    by_name = dict(state.slides)
    by_content = {entry.fingerprint: entry for entry in by_name.values()}
    new = []
    for entry, size_was_given in found.items():
        if twin := by_content.get(entry.fingerprint):
            if not twin.outline:  # Else the slide has been divided into its cores.
                _require_same_slide(state, entry, twin, size_was_given)
        elif namesake := by_name.get(entry.name):
            raise SlideError(
                f"{entry.path} and {namesake.path} would both be called {entry.name!r}. Rename "
                "one, or give each a name in the 'slide' column of a cohort table."
            )
        else:
            by_name[entry.name] = by_content[entry.fingerprint] = entry
            new.append(entry)
    return new


def _require_same_slide(
    state: ProjectState, entry: SlideEntry, twin: SlideEntry, size_was_given: bool
) -> None:
    is_main_scene = entry.path == twin.path and entry.name.startswith(f"{twin.name}-")
    if twin.name != entry.name and not is_main_scene:
        raise SlideError(
            f"{entry.path} is the same image as slide {twin.name!r} ({twin.path}). "
            "Leave one of them out."
        )
    # A table that is added again still has the spellings that were joined the first time.
    people = people_of([entry.patient or "", twin.patient or ""], state.patients.distinct)
    if entry.patient and people[0] != people[1]:
        raise SlideError(
            f"{entry.path} has been added with patient {twin.patient!r}, not "
            f"{entry.patient!r}. Change that with set_patients, or in the slide table."
        )
    if size_was_given and not math.isclose(entry.um_per_px, twin.um_per_px):
        raise SlideError(
            f"{entry.path} has been added at {twin.um_per_px:g} µm a pixel, not "
            f"{entry.um_per_px:g}. Change that with set_pixel_size, or in the slide table."
        )
