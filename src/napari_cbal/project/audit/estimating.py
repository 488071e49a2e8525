"""The project's error, from an audit or exhaustive labels, and the threshold that they set."""

from datetime import UTC, datetime

import numpy as np

from napari_cbal.core.blind_samples import WantedSensitivity
from napari_cbal.core.errors import NotReadyError
from napari_cbal.core.history import BLIND
from napari_cbal.core.progress import Progress, silent
from napari_cbal.core.region_ids import on_slide, slide_of
from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.evaluation.audit.estimate import AuditEstimate
from napari_cbal.evaluation.audit.estimating import estimate_from
from napari_cbal.evaluation.audit.frozen import Answers
from napari_cbal.evaluation.audit.record import AuditRecord
from napari_cbal.evaluation.audit.sample import AuditSample
from napari_cbal.evaluation.audit.threshold import threshold_for_sensitivity
from napari_cbal.project.audit import looks
from napari_cbal.project.audit.audit import audits, estimate_with_answers
from napari_cbal.project.audit.freezing import caveats, classifier_calls, frozen_model
from napari_cbal.project.audit.leaks import NOBODY_UNSEEN, patient_numbers, unseen_slides
from napari_cbal.project.audit.looks import ResultsSeen, ThresholdChoice
from napari_cbal.project.maps.slide_maps import SlideMaps
from napari_cbal.project.state import ProjectState
from napari_cbal.project.training.trainer import Trainer
from napari_cbal.project.workspace import Workspace
from napari_cbal.store.audit_table import audit_rows

# Outlines miss a few cells at the tissue's rim. Any more could hide much of a rare class.
MAX_UNLABELLED = 0.005


def estimate(workspace: Workspace, trainer: Trainer, progress: Progress = silent) -> AuditEstimate:
    """From exhaustive labels on all held-out slides, else an audit, else such labels on some."""
    return _best_estimate(workspace, trainer, progress)[0]


def threshold_for(
    workspace: Workspace, trainer: Trainer, sensitivity: float, progress: Progress = silent
) -> float:
    """The threshold at which both the classifier and the maps find so much of the rare class.

    The choice goes on record, so that the estimate at this threshold can allow for it.
    """
    wanted = WantedSensitivity(sensitivity=sensitivity).sensitivity
    with workspace.writing():  # Refuse before any result counts as seen.
        pass
    found, answers = _best_estimate(workspace, trainer, progress)
    usable = [(answers.classifier, found.sensitivity)]
    if answers.maps and found.maps:
        usable.append((answers.maps, found.maps.sensitivity))
    samples = [sample for sample, measure in usable if measure.value is not None]
    if not samples:
        raise NotReadyError(
            f"The answers cannot set a threshold: {usable[-1][1].reason}. Answer more regions, "
            "draw a larger audit, or give the threshold as a value."
        )
    threshold = min(threshold_for_sensitivity(sample, wanted) for sample in samples)
    number = found.record.audit_number
    with workspace.writing():
        choice = ThresholdChoice(threshold=threshold, sensitivity=wanted, audit_number=number)
        looks.note_threshold_choice(workspace.database, choice)
    return threshold


def _best_estimate(
    workspace: Workspace, trainer: Trainer, progress: Progress
) -> tuple[AuditEstimate, Answers]:
    state = workspace.state
    unseen = unseen_slides(state)
    # With nobody unseen, labels on held-out slides still get an estimate: one that says so.
    tested = unseen or [entry for entry in state.entries() if entry.held_out]
    complete = _exhaustively_labelled(state, tested)
    if complete and len(complete) == len(unseen):
        return _from_exhaustive(workspace, trainer, complete, 0, progress)
    too_early = None
    for audit in audits(workspace, trainer):
        try:
            return estimate_with_answers(audit)
        except NotReadyError as error:  # The record of an earlier audit shows that this one exists.
            too_early = too_early or error
    if complete:
        return _from_exhaustive(workspace, trainer, complete, len(tested) - len(complete), progress)
    raise too_early or NotReadyError(
        "There is no valid estimate of the error. Queried and hand-picked labels are no random "
        "sample, so they cannot give one. Run an audit."
    )


def _exhaustively_labelled(state: ProjectState, entries: list[SlideEntry]) -> list[SlideEntry]:
    """Blind answers belong to the model that was frozen, so they only fill gaps in outlines."""
    history = state.history
    outside = history.where(~np.isin(history.log["source"], BLIND))
    marked = any(len(outside.marked[on_slide(outside.marked, entry.id)]) for entry in entries)
    complete, any_tissue = [], False
    for entry in entries if marked else []:
        if entry.name in state.extracted:
            tissue = state.tissue(entry).regions(history.excluded)
            if np.count_nonzero(history.labels_of(tissue) < 0) <= MAX_UNLABELLED * len(tissue):
                complete.append(entry)
                any_tissue |= bool((outside.labels_of(tissue) >= 0).any())
    return complete if any_tissue else []


def _from_exhaustive(
    workspace: Workspace,
    trainer: Trainer,
    entries: list[SlideEntry],
    left_out: int,
    progress: Progress,
) -> tuple[AuditEstimate, Answers]:
    model, stamp = frozen_model(workspace, trainer)
    state, database, parts = workspace.state, workspace.database, []
    for entry, patient in zip(entries, patient_numbers(state, entries), strict=True):
        mapped = SlideMaps(workspace, lambda: model).of(entry)
        own = classifier_calls(mapped.scores, state.threshold)
        parts.append((own.scores, own.called, mapped.labels, np.full(len(mapped.ids), patient)))
        progress(len(parts), len(entries))
    scores, called, labels, patients = (np.concatenate(part) for part in zip(*parts, strict=True))
    known = labels >= 0
    census = AuditSample.census(scores[known], called[known], labels[known] == 0, patients[known])

    looks.note_exhaustive_results_seen(workspace, stamp.digest, state.threshold)
    seen = looks.exhaustive_results_seen(database) or ResultsSeen.now(database, state.threshold)
    rows = audit_rows(database)
    earlier = [seen, *(ResultsSeen.model_validate_json(row.seen) for row in rows if row.seen)]
    first = min(earlier, key=lambda look: look.time)
    others = {digest for look in earlier for digest in look.models} - {stamp.digest}
    later = state.history.log["region"][state.history.log["step"] > first.step]
    record = AuditRecord(
        "exhaustive",
        datetime.now(UTC),
        stamp.strategy,
        stamp.labels,
        seen.time if stamp.digest in seen.models else None,
        no_new_patients="" if unseen_slides(state) else f"{NOBODY_UNSEEN}. Run an audit",
        threshold=state.threshold,
        threshold_tuned=state.threshold != first.threshold,
        wanted_sensitivity=looks.wanted_sensitivity(database, 0, state.threshold),
        trained_after_results=bool(others),
        answers_after_results=int(np.isin(slide_of(later), [e.id for e in entries]).sum()),
        earlier_results=len(others),
        audits_drawn=len(rows),
        size=len(labels),
        slides=len(entries),
        slides_left_out=left_out,
        leaked=tuple(map(repr, sorted(state.patients.leaked))),
        caveats=caveats(state),
    )
    answers = Answers(census.merged())
    return estimate_from(answers, state.classes[0], record), answers
