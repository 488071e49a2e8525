"""An audit's three answers, and the words that keep them apart."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from napari_cbal.evaluation.audit.calibration import Calibration, calibrate
from napari_cbal.evaluation.audit.measures import OF_CLASSIFIER, OF_MAPS, TITLES, Measure
from napari_cbal.evaluation.audit.record import AuditRecord
from napari_cbal.evaluation.audit.sample import AuditSample
from napari_cbal.evaluation.printed import Parts, Printed


@dataclass(frozen=True)
class Section:
    """One of an audit's answers, ready to be shown."""

    title: str
    about: str
    """What its figures describe, and what they do not."""
    measures: dict[str, Measure]
    """By title."""

    def __str__(self) -> str:
        figures = (f"{title}: {measure}" for title, measure in self.measures.items())
        return "\n".join([self.title, self.about, *figures])


@dataclass(frozen=True, eq=False, repr=False)
class MapEstimate(Printed):
    """How well the frozen maps' calls, labels included, fit the audited slides.

    Attributes
    ----------
    sensitivity, specificity, ppv, dice
        Per region, for the rare class against the rest. They say nothing about other slides.
    prevalence
        The rare class's share of these slides' tissue, from the answers and not from the calls.
    findings
        Those of the whole estimate.
    """

    target: str
    sensitivity: Measure
    specificity: Measure
    ppv: Measure
    dice: Measure
    prevalence: Measure
    record: AuditRecord
    findings: tuple[str, ...]

    @property
    def sections(self) -> list[Section]:
        """The maps' error, and the rare class's share."""
        kind, count = "audited" if self.record.folds else "held-out", self.record.slides
        slides = f"one {kind} slide" if count == 1 else f"{count:,} {kind} slides"
        errors = {TITLES[name]: getattr(self, name) for name in OF_MAPS if name != "prevalence"}
        return [
            Section(
                "These maps, on these slides",
                f"The calls on the {slides} as they stood when the audit was drawn, labels "
                "included. These figures do not hold for any other slide.",
                errors,
            ),
            Section(
                f"The share of {self.target} in these slides",
                f"How much of the tissue of the {slides} is {self.target}, going by the audit's "
                "answers. It holds even where the maps are wrong.",
                {"Share of the tissue": self.prevalence},
            ),
        ]

    def _parts(self) -> Parts:
        return [str(section) for section in self.sections]


@dataclass(frozen=True, eq=False, repr=False)
class AuditEstimate(Printed):
    """The classifier's error on new patients, per region, for the rare class against the rest.

    Attributes
    ----------
    sensitivity, specificity, ppv, auc, average_precision, error_rate, prevalence
        Each has a `value`, a 95% `interval`, and a `reason` where the audit cannot say.
    maps
        The error of these maps on these slides, and the rare class's share of them. None for
        exhaustive labels, and for an audit that was drawn before there were maps.
    matrix
        Estimated numbers of regions. Rows are the truth, and columns the classifier's call.
    answers
        The same matrix for the answers themselves, unweighted.
    roc
        `false_positive_rate` and `sensitivity`. Empty if `auc` has no value.
    precision_recall
        `recall` and `precision`. Empty if `average_precision` has no value.
    findings
        Caveats in plain words. Show them wherever a figure is shown.
    record
        When the model was frozen, and what had been seen by then.
    """

    target: str
    sensitivity: Measure
    specificity: Measure
    ppv: Measure
    auc: Measure
    average_precision: Measure
    error_rate: Measure
    prevalence: Measure
    maps: MapEstimate | None
    matrix: pd.DataFrame
    answers: pd.DataFrame
    roc: pd.DataFrame
    precision_recall: pd.DataFrame
    patients: int
    findings: tuple[str, ...]
    record: AuditRecord
    _sample: AuditSample

    @cached_property
    def calibration(self) -> Calibration | None:
        """How often regions of each score are of the rare class. None if the answers cannot say."""
        return None if self.auc.reason or self.prevalence.reason else calibrate(self._sample)

    @property
    def measures(self) -> dict[str, Measure]:
        """The classifier's measures, each under its title."""
        return {TITLES[name]: getattr(self, name) for name in OF_CLASSIFIER}

    @property
    def answered(self) -> int:
        """The answers that the classifier's measures rest on."""
        return int(self.answers.to_numpy().sum())

    @property
    def threshold(self) -> float:
        """The threshold that the calls were made at."""
        return self.record.threshold

    @property
    def sections(self) -> list[Section]:
        """The answers to show: the classifier's error, then those of `maps`."""
        source = "a blind audit of" if self.record.basis == "audit" else "exhaustive labels on"
        patients = (
            "patients, each scored by a fit that never saw that patient"
            if self.record.folds
            else "held-out patients"
        )
        about = (
            f"What to expect on unlabelled slides of patients like these: {self.target} against "
            f"the rest, per region, at a threshold of {self.threshold:g}. From {source} "
            f"{self.answered:,} regions of {self.patients:,} {patients}."
        )
        if self.record.no_new_patients:
            about = "These labels cannot tell what to expect on slides of other patients."
        measures = self.measures
        if self.maps:  # Two prevalences would be taken for each other.
            del measures[TITLES["prevalence"]]
        first = Section("The classifier, on new patients", about, measures)
        return [first, *(self.maps.sections if self.maps else [])]

    def without_names(self) -> Self:
        """A copy that names no patient or slide, for a report that is sent out."""
        lists = ("leaked", "maps_seen_before", "maps_seen_during")
        blanks: dict[str, Any] = {name: ("",) * len(getattr(self.record, name)) for name in lists}
        record = replace(self.record, **blanks)
        findings = tuple(
            record.leak_note if each == self.record.leak_note else each for each in self.findings
        )
        maps = self.maps and replace(self.maps, record=record, findings=findings)
        return replace(self, maps=maps, record=record, findings=findings)

    def to_dict(self) -> dict[str, Any]:
        """The measures, findings and record as plain values."""
        return {
            "target": self.target,
            "answered": self.answered,
            "patients": self.patients,
            **{name: asdict(getattr(self, name)) for name in OF_CLASSIFIER},
            "maps": self.maps and {name: asdict(getattr(self.maps, name)) for name in OF_MAPS},
            "findings": list(self.findings),
            "record": asdict(self.record),
        }

    def _parts(self) -> Parts:
        return [str(section) for section in self.sections]
