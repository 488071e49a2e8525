"""Patients' ids: one spelling for each, and which different ones may be the same person."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from napari_cbal.core.errors import ProjectError
from napari_cbal.core.numbers import MISSING
from napari_cbal.core.settings import Settings
from napari_cbal.core.slide_entry import SlideEntry

_NOT_KNOWN = frozenset([*MISSING, "?", "unknown", "#ref!", "#name?"])


class SimilarPatients(ProjectError):
    """Some ids differ only in spelling. `pairs` lists them, and nothing has been changed."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.pairs = tuple(pairs)
        super().__init__(self.pairs)

    def __str__(self) -> str:
        listed = "; ".join(f"{first!r} and {second!r}" for first, second in self.pairs[:5])
        return (
            f"These patients differ only in letter case, padding or punctuation: {listed}. Is each "
            "pair one patient? Spell them alike if so, or answer with same_patients=True or False "
            "in add_slides or set_patients (--same-patients or --different-patients)."
        )


class PatientNotes(Settings):
    """What a project remembers about patients, apart from their slides."""

    held_out: frozenset[str] = frozenset()
    """Held-out patients who have no slide at present."""
    distinct: frozenset[str] = frozenset()
    """Ids that look like another, and that the user has said to be another person's."""
    leaked: frozenset[str] = frozenset()
    """Patients who were held out, until they turned out to have been trained on."""
    copies: frozenset[tuple[int, int]] = frozenset()
    """Pairs of slide ids whose files hold the same scan."""

    def scans(self, slides: Iterable[SlideEntry]) -> dict[int, int]:
        """For each slide's id, a number that only its copies share."""
        return _joined([entry.id for entry in slides], self.copies)

    def people(self, slides: Collection[SlideEntry]) -> dict[int, int]:
        """For each slide's id, a number that the other slides of its patient share.

        Ids that differ only in spelling count as one, unless they are `distinct`, and so do the
        patients of copies. It is -1 for a slide that has neither a patient nor a copy.
        """
        known = {entry.id: entry.patient for entry in slides if entry.patient}
        names = dict(zip(known, people_of(list(known.values()), self.distinct), strict=True))
        first = {name: id_ for id_, name in reversed(names.items())}
        links = [*self.copies, *((id_, first[name]) for id_, name in names.items())]
        groups = _joined([entry.id for entry in slides], links)
        # Seeded draws follow these numbers, so they go by name and not by the order of adding.
        order = [*sorted(names, key=names.__getitem__), *sorted(set().union(*self.copies))]
        used = dict.fromkeys(groups[id_] for id_ in order if id_ in groups)
        numbers = {group: number for number, group in enumerate(used)}
        return {id_: numbers.get(group, -1) for id_, group in groups.items()}


def patient_id(value: object) -> str | None:
    """The id as text, without differences that nobody can see. None if it means "not known"."""
    if isinstance(value, float) and value.is_integer():  # pandas, in a column with gaps.
        value = int(value)
    visible = "".join(each for each in str(value) if unicodedata.category(each) != "Cf")
    text = " ".join(unicodedata.normalize("NFC", visible).split())
    return None if text.lower() in _NOT_KNOWN else text


def similar_groups(ids: Iterable[str]) -> list[list[str]]:
    """Groups of two or more ids that differ only in spelling, each in the order given."""
    order = {id_: place for place, id_ in enumerate(dict.fromkeys(ids))}
    groups: dict[str, list[str]] = {}
    for id_ in order:
        keys = _spelling_keys(id_)
        joined = sorted(
            {id_, *(each for key in keys for each in groups.get(key, ()))}, key=order.__getitem__
        )
        groups.update({key: joined for each in joined for key in _spelling_keys(each)})
    return list({group[0]: group for group in groups.values() if len(group) > 1}.values())


def people_of(ids: Sequence[str], distinct: frozenset[str] = frozenset()) -> list[str]:
    """For each id, the first that differs from it only in spelling, unless they are `distinct`."""
    groups = (group for group in similar_groups(ids) if not distinct.issuperset(group))
    first = {id_: group[0] for group in groups for id_ in group}
    return [first.get(id_, id_) for id_ in ids]


def _joined(ids: list[int], links: Collection[tuple[int, int]]) -> dict[int, int]:
    """For each id, a number that it shares with all that the links lead to."""
    groups: dict[int, list[int]] = {}
    for link in links:
        smaller, larger = sorted((groups.setdefault(id_, [id_]) for id_ in link), key=len)
        if smaller is not larger:
            larger += smaller
            groups.update(dict.fromkeys(smaller, larger))
    return {id_: groups.get(id_, [id_])[0] for id_ in ids}


def _spelling_keys(id_: str) -> set[str]:
    """One key makes "S12-345" like "S12345", and the other "S12-045" like "S12-45"."""
    plain = unicodedata.normalize("NFKD", id_).casefold()
    plain = re.sub(r"\d", lambda digit: str(int(digit[0])), plain)  # Of any script.
    plain = re.sub(r"[\u0300-\u036f]|(?<=\d)[.,]0+$", "", plain)  # Accents, and a float's zeros.
    parts = re.findall(r"\d+|[^\W\d_]+", plain) or [plain]
    unpadded = [f" {part.lstrip('0')} " if part.isdigit() else part for part in parts]
    return {re.sub(r"(?<!\d)0+", "", "".join(parts)), "".join(unpadded)}
