"""Which audited patients the classifier really never saw, going by the ids as they now stand."""

import json
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from napari_cbal.core.arrays import Ints
from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.project.state import ProjectState
from napari_cbal.store.database import Database

NOBODY_UNSEEN = (
    "every held-out patient is also on the training side, through a copy of a slide, another "
    "spelling of the id or an earlier study"
)


def person_of(state: ProjectState, slide: int) -> int:
    """A number that a patient's slides share. A slide without a patient has one to itself."""
    person = state.people[slide]
    return person if person >= 0 else -1 - slide


def patient_numbers(state: ProjectState, entries: Iterable[SlideEntry]) -> Ints:
    """For each slide its patient, numbered from 0."""
    people = np.array([person_of(state, entry.id) for entry in entries], np.int64)
    return np.unique(people, return_inverse=True)[1]


def unseen_slides(state: ProjectState) -> list[SlideEntry]:
    """Held-out slides of known patients, none of whose slides has ever been trained on."""
    entries = state.slides.values()
    barred = {
        person_of(state, e.id)
        for e in entries
        if e.trained_on or not e.held_out or e.id in state.taught_before
    }
    return [e for e in entries if e.patient and person_of(state, e.id) not in barred]


def leaked_slides(
    state: ProjectState,
    audited: Iterable[int],
    learned_from: Iterable[int],
    folds: Mapping[int, int],
) -> set[int]:
    """Slides that were scored by a fit that had learned from another slide of their patient.

    Without `folds`, one fit had learned from all of `learned_from`.
    """
    learned: dict[int, set[int]] = {}
    for slide in state.slides_by_id.keys() & learned_from:
        learned.setdefault(person_of(state, slide), set()).add(folds.get(slide, -1))
    return {
        slide
        for slide in state.slides_by_id.keys() & audited
        if learned.get(person_of(state, slide), set()) - {folds.get(slide)}
    }


def released_after(database: Database, audit_number: int) -> set[int]:
    """Slides that stopped being held out only when this audit was over, and so stay in it."""
    return set(json.loads(database.setting(f"released_after_{audit_number}") or "[]"))


def note_released_after(database: Database, audit_number: int, slides: Collection[int]) -> None:
    released = sorted(released_after(database, audit_number) | set(slides))
    database.save_settings(**{f"released_after_{audit_number}": json.dumps(released)})
