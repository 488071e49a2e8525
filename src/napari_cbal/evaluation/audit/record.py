"""How an estimate came about: what a reviewer needs in order to trust it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class AuditRecord:
    basis: Literal["audit", "exhaustive"]
    frozen_at: datetime
    """When the model that the estimate describes was fixed."""
    strategy: str
    training_labels: int
    first_seen_at: datetime | None
    """None if results have only been shown while the project could not be written to."""
    model_changed: bool = False
    """Whether the project's current model is another than the one described."""
    trained_after_results: bool = False
    answers_after_results: int = 0
    earlier_results: int = 0
    """Other estimates on the held-out patients that had been seen before the model was fixed."""
    audit_number: int = 0
    audits_drawn: int = 0
    seed: int = 0
    size: int = 0
    """Regions in the sample, or on the exhaustively labelled slides."""
    skipped: int = 0
    excluded: int = 0
    slides_left_out: int = 0
    """Held-out slides that the estimate does not cover."""

    @property
    def slides_were_picked(self) -> bool:
        return self.basis == "exhaustive" and self.slides_left_out > 0

    def findings(self, answered: int) -> list[str]:
        """Whatever departs from one blind, complete test of the current model."""
        unanswered = self.size - answered - self.skipped - self.excluded
        left_out = f"{self.slides_left_out:,} of the held-out slides"
        notes = {
            f"These figures describe only the slides with exhaustive labels, and not {left_out}. "
            "Slides are often outlined because of what they show, so measures that depend on "
            "prevalence are withheld. An audit covers them all.": self.slides_were_picked,
            f"The audit does not cover {left_out}, held out after it was drawn.": (
                self.basis == "audit" and self.slides_left_out
            ),
            "Training went on after results had been seen.": self.trained_after_results,
            f"The figures describe the model frozen with {self.training_labels:,} training labels. "
            "The project's current model is another one, and has not been audited.": (
                self.model_changed
            ),
            f"Results on held-out patients had been seen before this model was fixed (earlier "
            f"estimates: {self.earlier_results}). If they guided it, these figures are "
            "optimistic: report all of them.": self.earlier_results,
            f"This is audit {self.audit_number} of {self.audits_drawn} drawn.": (
                self.basis == "audit" and self.audits_drawn > 1
            ),
            f"Held-out regions labelled, relabelled or excluded after results were first seen: "
            f"{self.answers_after_results:,}. The intervals assume that the results did not "
            "influence them, nor when to stop.": self.answers_after_results,
            f"The audit stands at {answered:,} answers of {self.size:,}. Its order is random, so "
            "the estimate is valid, only less precise.": self.basis == "audit" and unanswered > 0,
            f"Regions without a label, left out: {unanswered:,} of {self.size:,}.": (
                self.basis == "exhaustive" and unanswered > 0
            ),
            f"Sampled regions that were excluded after the draw: {self.excluded:,}. The figures "
            "describe the remaining tissue.": self.excluded,
            "The project could not be written to, so its record does not show that these results "
            "were seen.": self.first_seen_at is None,
        }
        return [note for note, applies in notes.items() if applies]
