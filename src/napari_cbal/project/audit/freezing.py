"""Fixing the classifier, its refits and the maps, and drawing the audit's sample from them."""

import hashlib
from typing import Self

import numpy as np
from pydantic import BaseModel

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.core.calls import DEFAULT_THRESHOLD, calls_of, rare_scores
from napari_cbal.core.errors import NotReadyError
from napari_cbal.core.history import Marks
from napari_cbal.core.progress import Progress
from napari_cbal.core.region_ids import on_slide, slide_of
from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.evaluation.audit.drawing import Calls
from napari_cbal.evaluation.audit.frozen import FrozenSample
from napari_cbal.exchange.models.model_file import model_to_bytes
from napari_cbal.learning.models.model import Model
from napari_cbal.project.audit.leaks import NOBODY_UNSEEN, patient_numbers, unseen_slides
from napari_cbal.project.audit.looks import exhaustive_results_seen
from napari_cbal.project.maps.slide_maps import SlideMaps
from napari_cbal.project.state import ProjectState
from napari_cbal.project.training.trainer import Trainer
from napari_cbal.project.workspace import Workspace
from napari_cbal.runtime.notices import notify
from napari_cbal.store.audit_table import audit_rows

FOLDS = 10


class ModelStamp(BaseModel, frozen=True):
    """What a model is made from. Equal digests mean the same model."""

    digest: str
    strategy: str
    labels: int
    earlier_results: int

    @classmethod
    def of(cls, workspace: Workspace, trainer: Trainer) -> Self:
        setup = trainer.setup()
        state, labelled = setup.state, setup.history.labelled
        strategy, own = state.settings.strategy, state.classifier
        quota = strategy.quota_for(state.classes) if strategy.discards_surplus else None
        made_by = strategy.model_dump(exclude={"quota"}), quota, state.settings.seed, repr(own)
        files = [state.slides_by_id[id_].fingerprint for id_ in sorted(setup.slides)]
        made_of = files, (state.extractor.name, state.extractor.version), state.columns
        digest = hashlib.sha256(repr((made_by, made_of)).encode())
        digest.update(model_to_bytes(state.usable_start.saved) if state.usable_start else b"")
        for part in (labelled["region"], labelled["label"], setup.history.excluded, state.pool):
            digest.update(b"" if part is None else part.astype("<i8").tobytes())
        audits_seen = sum(row.seen is not None for row in audit_rows(workspace.database))
        exhaustive = exhaustive_results_seen(workspace.database)
        others = set(exhaustive.models if exhaustive else ()) - {digest.hexdigest()}
        return cls(
            digest=digest.hexdigest(),
            strategy=strategy.name + ("" if own is None else f", {type(own).__name__}"),
            labels=len(labelled),
            earlier_results=audits_seen + len(others),
        )


class AuditedModel(ModelStamp, frozen=True):
    """What an audit describes. The defaults are those of project format 1."""

    threshold: float = DEFAULT_THRESHOLD
    folds: dict[int, int] = {}
    """Each slide's fold, by id. Empty if the audit is of held-out patients."""
    folds_failed: bool = False
    """Whether some fold had all the labels of a class, so that no fit could do without it."""
    learned_from: tuple[int, ...] | None = None
    """Ids of the slides that had been trained on."""
    patients: dict[int, str | None] = {}
    """Each audited slide's patient at the time, to name one who has since been joined."""
    started_from_earlier: bool = False
    """Whether the classifier built on an earlier study's."""
    caveats: tuple[str, ...] = ()


def frozen_model(workspace: Workspace, trainer: Trainer) -> tuple[Model, ModelStamp]:
    """The current classifier with its stamp, even if another thread is adding labels."""
    while True:
        stamp, model = ModelStamp.of(workspace, trainer), trainer.model()
        if stamp == ModelStamp.of(workspace, trainer):
            return model, stamp


def classifier_calls(scores: Floats, threshold: float) -> Calls:
    """What a classifier says by itself, whatever the labels are."""
    return Calls(rare_scores(scores).clip(0, 1), calls_of(scores, threshold) == 0)


def freeze(
    workspace: Workspace, trainer: Trainer, size: int, seed: int, progress: Progress
) -> tuple[FrozenSample, AuditedModel]:
    """Draw from the held-out patients or, if none is unseen, from all slides with features."""
    model, stamp = frozen_model(workspace, trainer)
    state, map_scorer = workspace.state, trainer.maps()
    slide_maps = SlideMaps(workspace, lambda: map_scorer)
    unseen = unseen_slides(state)
    if state.held_out and not unseen:
        notify(f"The audit samples all slides, because {NOBODY_UNSEEN}.")
    entries = unseen or state.entries(sorted(state.extracted))
    patients = patient_numbers(state, entries)
    labels = trainer.setup().history.labelled
    folds = np.zeros_like(patients) if unseen else _folds(entries, patients, labels)
    parts, failed = [], False
    for fold in np.unique(folds):
        inside = np.flatnonzero(folds == fold)
        slides = frozenset(entries[i].id for i in inside)
        unseen_by = model if unseen else _fit_without(trainer, slides)
        failed |= unseen_by is None
        for i in inside:
            mapped = slide_maps.of(entries[i])
            own = classifier_calls(
                slide_maps.of(entries[i], unseen_by or model).scores, state.threshold
            )
            called = mapped.calls == 0
            fixed = np.where(called, np.inf, -np.inf)
            scores = np.where(mapped.is_fixed, fixed, rare_scores(mapped.scores))
            shares = state.tissue(entries[i]).shares(mapped.ids)
            owners = np.full(len(called), patients[i])
            parts.append((mapped.ids, own.scores, own.called, scores, called, owners, shares))
            progress(len(parts), len(entries))
    if not any(len(part[0]) for part in parts):
        raise NotReadyError("The held-out slides have no tissue to audit. Hold out more patients.")
    ids, *columns, owners, shares = (np.concatenate(part) for part in zip(*parts, strict=True))
    classifier, maps = Calls(*columns[:2]), Calls(*columns[2:])
    audited = AuditedModel(
        **stamp.model_dump(),
        threshold=state.threshold,
        folds={} if unseen else {e.id: f for e, f in zip(entries, folds, strict=True)},
        folds_failed=failed,
        learned_from=tuple(e.id for e in workspace.state.slides.values() if e.trained_on),
        patients={entry.id: entry.patient for entry in entries},
        started_from_earlier=state.usable_start is not None,
        caveats=caveats(state),
    )
    return FrozenSample.draw(ids, classifier, maps, owners, size, seed, shares), audited


def caveats(state: ProjectState) -> tuple[str, ...]:
    """What the classifier may know about the patients that it is tested on, beyond our control."""
    start = state.usable_start
    notes = {
        "We cannot tell which patients the earlier study's classifier was taught on. If any of "
        "them are in this study, the error on new patients is too good.": (
            start and not start.origin.is_complete
        ),
        "Only some features are in use. If they were selected with the labels of the audited "
        "patients, the error on new patients may be slightly too good.": (
            state.columns and not unseen_slides(state)
        ),
    }
    return tuple(note for note, applies in notes.items() if applies)


def _fit_without(trainer: Trainer, slides: frozenset[int]) -> Model | None:
    """None if the rare class has no label outside these slides, or no other class has."""
    labelled = trainer.setup().history.labelled
    if not (labelled["label"][~np.isin(slide_of(labelled["region"]), [*slides])] == 0).any():
        return None
    try:
        return trainer.model_without(slides)
    except NotReadyError:  # A user's classifier may need more labels than are left.
        return None


def _folds(entries: list[SlideEntry], patients: Ints, labelled: Marks) -> Ints:
    """Deal out the patients by their labels of the rare class, so that every fit keeps most."""
    counts = np.zeros((2, patients.max() + 1))
    regions = np.ascontiguousarray(labelled["region"])
    for entry, patient in zip(entries, patients, strict=True):
        labels = labelled["label"][on_slide(regions, entry.id)]
        counts[:, patient] += len(labels), np.count_nonzero(labels == 0)
    places = np.argsort(np.lexsort(counts))
    folds: Ints = (places % FOLDS)[patients]
    return folds
