"""The blind audit of a project."""

from collections.abc import Collection
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from napari_cbal.core.arrays import Bools, Ints
from napari_cbal.core.blind_samples import AuditSettings
from napari_cbal.core.calls import Threshold
from napari_cbal.core.errors import ProjectError
from napari_cbal.core.history import EXCLUDED, SKIPPED, Source
from napari_cbal.core.progress import Progress, silent
from napari_cbal.core.region_ids import slide_of
from napari_cbal.evaluation.audit.estimate import AuditEstimate
from napari_cbal.evaluation.audit.estimating import estimate_from
from napari_cbal.evaluation.audit.forecast import AuditForecast, forecast_widths
from napari_cbal.evaluation.audit.frozen import Answers, FrozenSample
from napari_cbal.evaluation.audit.record import AuditRecord
from napari_cbal.project.audit import leaks, looks
from napari_cbal.project.audit.asking import WITHDRAWN, BlindSample
from napari_cbal.project.audit.freezing import AuditedModel, ModelStamp, freeze
from napari_cbal.project.audit.looks import ResultsSeen
from napari_cbal.project.labels.addressing import address_table
from napari_cbal.project.state import ProjectState
from napari_cbal.project.training.trainer import Trainer
from napari_cbal.project.workspace import Workspace
from napari_cbal.store import audit_table
from napari_cbal.store.audit_table import AuditRow


def audits(workspace: Workspace, trainer: Trainer) -> list["Audit"]:
    """Every audit, the latest first."""
    rows = audit_table.audit_rows(workspace.database)
    return [Audit(workspace, trainer, row) for row in reversed(rows)]


def open_audit(
    workspace: Workspace,
    trainer: Trainer,
    size: int | None,
    seed: int | None,
    progress: Progress = silent,
) -> "Audit":
    """Resume the latest audit, unless `size` or `seed` differs from its own."""
    rows = audit_table.audit_rows(workspace.database)
    before = AuditSettings(size=rows[-1].size, seed=rows[-1].seed) if rows else AuditSettings()
    given = {"size": size, "seed": seed}
    settings = before.replace(**{key: value for key, value in given.items() if value is not None})
    if rows and settings == before:
        return Audit(workspace, trainer, rows[-1])

    with workspace.writing() as state:  # Refuse before the long work.
        frozen_at = datetime.now(UTC).isoformat("T", "seconds")
    sample, model = freeze(workspace, trainer, settings.size, settings.seed, progress)
    with workspace.writing() as now:
        kept = state.slides.keys() & now.slides.keys()
        if any(state.side_px(state.slides[n]) != now.side_px(now.slides[n]) for n in kept):
            raise ProjectError("The grid or a pixel size changed during the draw. Draw again.")
        number = audit_table.audits_drawn(workspace.database) + 1
        row = AuditRow(number, settings.size, settings.seed, frozen_at, model.model_dump_json())
        audit_table.add_audit(workspace.database, row, sample.to_arrays())
        workspace.announce("audit")
    return Audit(workspace, trainer, row)


def before_release(workspace: Workspace, trainer: Trainer, slides: Collection[int]) -> None:
    """Call this while `writing`, before held-out slides are given back for training."""
    for audit in audits(workspace, trainer):
        audit._allow_release(workspace.state.held_out & set(slides))


def estimate_with_answers(audit: "Audit") -> tuple[AuditEstimate, Answers]:
    found = audit.estimate()
    return found, audit._answers(found.threshold)


class Audit(BlindSample):
    """Asks about a probability sample of the tissue, blind. Get it from `Project.audit`.

    The classifier, its refits and the maps were frozen when the sample was drawn. Nothing that is
    labelled or trained afterwards changes what the estimate describes.

    Attributes
    ----------
    number
        1 for a project's first audit.
    seed
        What the sample was drawn with.
    model
        What the frozen model was made from.
    """

    _source, _kind = Source.AUDIT, "Audit"

    def __init__(self, workspace: Workspace, trainer: Trainer, row: AuditRow) -> None:
        arrays = audit_table.audit_arrays(workspace.database, row.number)
        self._trainer, self._frozen = trainer, FrozenSample.from_arrays(arrays)
        super().__init__(workspace, row.number, self._frozen.regions)
        self.seed, self._frozen_at = row.seed, datetime.fromisoformat(row.frozen_at)
        self.model = AuditedModel.model_validate_json(row.model)
        learned_from = self.model.learned_from
        if learned_from is None:  # Format 1 kept only which slides had features.
            trained = {entry.id for entry in workspace.state.slides.values() if entry.trained_on}
            learned_from = (*trained & set(arrays["scored_slides"]) - set(self._frozen.slides),)
        self._learned_from = learned_from

    @property
    def results_seen(self) -> bool:
        """Whether an estimate or the mistakes have been shown."""
        return self._seen() is not None

    def forecast(self, size: int | None = None) -> AuditForecast:
        """How wide the intervals will probably be. It uses no answer, and reveals no result.

        Parameters
        ----------
        size
            A number of answers to assume, in place of this audit's size.
        """
        state = self._workspace.state
        size = len(self._regions) if size is None else AuditSettings(size=size).size
        patients, obstacle = self._patients(state), self._no_new_patients(state)
        return forecast_widths(self._frozen, patients, size, state.classes[0], obstacle)

    def estimate(self, threshold: float | None = None) -> AuditEstimate:
        """The three answers, from the audit's answers so far. The record notes the first look.

        Parameters
        ----------
        threshold
            By default the project's. One that was chosen after the first look gets figures that
            are corrected for that.

        Raises
        ------
        NotReadyError
            While the answers are too few to stand for all of the tissue.
        """
        space, current = self._workspace, ModelStamp.of(self._workspace, self._trainer)
        state = space.state
        threshold = state.threshold if threshold is None else Threshold(value=threshold).value
        answers, seen = self._answers(threshold), self._seen()
        look = seen or ResultsSeen.now(space.database, threshold, current.digest)

        def estimated(recorded: bool) -> AuditEstimate:
            record = self._record(state, current, look, recorded, threshold)
            return estimate_from(answers, state.classes[0], record)

        result = estimated(recorded=True)  # If this raises, nothing has been seen.
        if seen is None:
            stored = look.model_dump_json()
            looks.on_record(
                space, lambda: audit_table.mark_seen(space.database, self.number, stored)
            )
            if not self.results_seen:
                return estimated(recorded=False)
            space.announce("audit")
        return result

    def mistakes(self) -> pd.DataFrame:
        """The answered regions where the frozen classifier or map was wrong about the rare class.

        Looking at them counts as seeing the results.

        Returns
        -------
        DataFrame
            `slide`, `row`, `col` and the audit's `answer`; the `mistake`, "missed" or "false
            alarm"; `classifier_wrong` and `map_wrong`; and the classifier's `score`. The misses
            come first, and of each kind those that the classifier was surest of.
        """
        frozen, state = self._at(self.estimate().threshold), self._workspace.state
        labels = self._labels(state)
        map_called = frozen.called if frozen.map_called is None else frozen.map_called
        wrong = np.array([frozen.called, map_called]) != (labels == 0)
        rows = np.flatnonzero((labels >= 0) & wrong.any(axis=0))
        missed, scores = labels[rows] == 0, frozen.scores[rows]
        rows = rows[np.lexsort((np.where(missed, scores, -scores), ~missed))]
        return address_table(state, self._regions[rows]).assign(
            answer=np.array(state.classes)[labels[rows]],
            mistake=np.where(labels[rows] == 0, "missed", "false alarm"),
            classifier_wrong=wrong[0, rows],
            map_wrong=wrong[1, rows],
            score=frozen.scores[rows].astype(float),
        )

    def _answers(self, threshold: float) -> Answers:
        state = self._workspace.state
        leaked = np.isin(self._frozen.slides, [*self._leaked(state)])
        return self._at(threshold).answered(self._labels(state), self._patients(state), leaked)

    def _at(self, threshold: float) -> FrozenSample:
        is_frozen = threshold == self.model.threshold
        return self._frozen if is_frozen else self._frozen.at_threshold(threshold)

    def _is_latest(self) -> bool:
        return audit_table.audits_drawn(self._workspace.database) == self.number

    def _seen(self) -> ResultsSeen | None:
        seen = audit_table.audit_rows(self._workspace.database)[self.number - 1].seen
        return None if seen is None else ResultsSeen.model_validate_json(seen)

    def _leaked(self, state: ProjectState) -> set[int]:
        slides = self._frozen.slides.tolist()
        leaked = leaks.leaked_slides(state, slides, self._learned_from, self.model.folds)
        if self.model.started_from_earlier:
            leaked |= state.taught_before & set(slides)
        return leaked

    def _covered(self, state: ProjectState) -> set[int]:
        """The slides that are still in the audit."""
        slides: set[int] = state.slides_by_id.keys() & self._frozen.slides.tolist()
        if self.model.folds:
            return slides
        people = {leaks.person_of(state, slide) for slide in self._asked_slides(state)}
        kept = {slide for slide in slides if leaks.person_of(state, slide) in people}
        kept |= state.held_out | leaks.released_after(self._workspace.database, self.number)
        return (slides & kept) - self._leaked(state)

    def _withdrawn(self, state: ProjectState) -> Bools:
        return ~np.isin(slide_of(self._regions), [*self._covered(state)])

    def _patients(self, state: ProjectState) -> Ints:
        """For each slide of the draw, its patient's number, or -1 if it has left the audit."""
        slides = self._frozen.slides
        numbers, kept = np.full(len(slides), -1), np.isin(slides, [*self._covered(state)])
        numbers[kept] = leaks.patient_numbers(
            state, map(state.slides_by_id.__getitem__, slides[kept])
        )
        return numbers

    def _no_new_patients(self, state: ProjectState) -> str:
        covered = [state.slides_by_id[id_] for id_ in self._covered(state)]
        if self.model.folds and len(covered) > 1 == len({*state.patients.scans(covered).values()}):
            return "all slides are copies of one scan, and so of one patient. Add other patients"
        if unknown := sum(entry.patient is None for entry in covered):
            slides = "one slide" if unknown == 1 else f"{unknown:,} slides"
            return (
                f"the patient of {slides} is not known, so a fit may have seen that patient. "
                "Give every slide its patient"
            )
        if self.model.folds_failed:
            return (
                "too few patients have labels: all those of a class come from one. Label more "
                "patients, and draw a new audit"
            )
        return ""

    def _allow_release(self, slides: Collection[int]) -> None:
        state = self._workspace.state
        if self.finished or self.results_seen or not self._is_latest():
            leaks.note_released_after(self._workspace.database, self.number, slides)
        elif not self.model.folds and (asked := self._asked_slides(state) & set(slides)):
            raise ProjectError(
                f"Slide {state.slides_by_id[min(asked)].name!r} is being audited, so it stays "
                "held out for now. Finish the audit, or look at its results, first."
            )

    def _asked_slides(self, state: ProjectState) -> set[int]:
        return set(slide_of(self._marks(state)["region"]).tolist())

    def _record(
        self,
        state: ProjectState,
        current: ModelStamp,
        look: ResultsSeen,
        recorded: bool,
        threshold: float,
    ) -> AuditRecord:
        database, model, log = self._workspace.database, self.model, state.history.log
        labels, marks, covered = self._labels(state), self._marks(state), self._covered(state)
        exclusions = log[(log["label"] == EXCLUDED) & np.isin(log["region"], self._regions)]
        steps = np.append(marks["step"], exclusions["step"])
        due = {entry.id for entry in state.slides.values() if model.folds or entry.held_out}
        before = {id_ for audits in range(self.number) for id_ in looks.maps_seen(database, audits)}
        during = {
            id_
            for id_, step in looks.maps_seen(database, self.number).items()
            if (marks["step"][slide_of(marks["region"]) == id_] > step).any()
        }

        def names(slides: set[int]) -> tuple[str, ...]:
            return tuple(state.slides_by_id[id_].name for id_ in sorted(slides & covered))

        return AuditRecord(
            "audit",
            self._frozen_at,
            model.strategy,
            model.labels,
            look.time if recorded else None,
            folds=len(set(model.folds.values())),
            no_new_patients=self._no_new_patients(state),
            threshold=threshold,
            threshold_tuned=threshold not in (model.threshold, look.threshold),
            wanted_sensitivity=looks.wanted_sensitivity(database, self.number, threshold),
            model_changed=current.digest != model.digest,
            trained_after_results=current.digest not in look.models,
            answers_after_results=int(np.count_nonzero(steps > look.step)),
            earlier_results=model.earlier_results,
            audit_number=self.number,
            audits_drawn=audit_table.audits_drawn(database),
            seed=self.seed,
            size=int(np.count_nonzero(labels != WITHDRAWN)),
            skipped=int(np.count_nonzero(labels == SKIPPED)),
            excluded=int(np.count_nonzero(labels == EXCLUDED)),
            slides=len(covered),
            slides_left_out=len(due - {*self._frozen.slides.tolist(), *model.patients}),
            maps_seen_before=names(before),
            maps_seen_during=names(during),
            leaked=self._leaked_patients(state),
            caveats=model.caveats,
        )

    def _leaked_patients(self, state: ProjectState) -> tuple[str, ...]:
        """Each by the id of today, and by that at the draw if it was another."""
        ids: dict[int, dict[str, None]] = {}
        for slide in sorted(self._leaked(state)):
            known_as = state.slides_by_id[slide].patient, self.model.patients.get(slide)
            ids.setdefault(leaks.person_of(state, slide), {}).update(
                dict.fromkeys(filter(None, known_as))
            )
        return tuple(", also entered as ".join(map(repr, each)) for each in ids.values())
