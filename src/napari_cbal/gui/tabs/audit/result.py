"""An audit's estimate, in a few lines for the dock and in full for a window."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from qtpy.QtGui import QImage

from napari_cbal.evaluation.agreement import Agreement
from napari_cbal.evaluation.audit.estimate import AuditEstimate, Section
from napari_cbal.evaluation.audit.measures import Measure
from napari_cbal.gui.widgets.result_window import Result


def answers_html(estimate: AuditEstimate) -> str:
    """The audit's answers with their 95% intervals, and always its findings."""
    caution = " <b>Read the findings below.</b>" * bool(estimate.findings)
    parts = [f"<p>Brackets hold the 95% intervals.{caution}</p>"]
    for section in estimate.sections:
        parts.append(_table(section.title, section.about, _figures(section)))
    return "".join(parts) + _listed("Findings", estimate.findings)


def agreements_html(agreements: Iterable[Agreement]) -> str:
    parts = ["<p>Brackets hold the 95% intervals.</p>"]
    for each in agreements:
        about = f"On {each.regions:,} regions of {each.patients:,} patients."
        figures = {title: _in_brief(measure) for title, measure in each.measures.items()}
        parts.append(_table(" and ".join(each.readers), about, figures))
    return "".join(parts)


def _table(title: str, about: str, figures: Mapping[str, str]) -> str:
    rows = "".join(
        f'<tr><td width="52%">{escape(name)}</td><td>{escape(words)}</td></tr>'
        for name, words in figures.items()
    )
    return (
        f"<p><b>{escape(title)}</b><br>{escape(about)}</p>"
        f'<table width="100%" cellpadding="1">{rows}</table>'
    )


def _in_brief(measure: Measure) -> str:
    if measure.reason and measure.value is not None:
        return f"{measure.value:.3f} (no interval: {measure.reason})"
    return str(measure).replace("95% interval ", "")


def _figures(section: Section) -> dict[str, str]:
    """Measures that are unknown for one reason share a row."""
    titles: dict[str, list[str]] = {}
    rows = {}
    for title, measure in section.measures.items():
        if measure.reason:
            titles.setdefault(str(measure), []).append(title)
        else:
            rows[title] = _in_brief(measure)
    return rows | {", ".join(each): words for words, each in titles.items()}


def _listed(title: str, lines: Sequence[str]) -> str:
    return f"<p><b>{title}</b></p>" * bool(lines) + "".join(
        f"<p>• {escape(each)}</p>" for each in lines
    )


def record_lines(estimate: AuditEstimate) -> list[str]:
    record, moment = estimate.record, "{:%Y-%m-%d %H:%M} UTC".format
    seen = moment(record.first_seen_at) if record.first_seen_at else "not recorded"
    return [
        f"Model fixed: {moment(record.frozen_at)}, with {record.training_labels:,} labels.",
        f"Results first seen: {seen}.",
        f"Training went on after that: {'yes' if record.trained_after_results else 'no'}.",
    ]


def audit_result(estimate: AuditEstimate) -> Result:
    from napari_cbal.report import charts

    matrix = estimate.matrix.add_prefix("called ").round().astype(int)
    has_matrix = estimate.sensitivity.value is not None
    parts = [
        answers_html(estimate),
        f"<p><b>Regions, as estimated</b></p>{matrix.to_html(escape=True)}" * has_matrix,
        _listed("Record", record_lines(estimate)),
    ]
    pictures = {}
    if not estimate.roc.empty:
        pictures["ROC curve"] = QImage.fromData(charts.roc_chart(estimate, "png"))
    if not estimate.precision_recall.empty:
        pictures["Precision and recall"] = QImage.fromData(
            charts.precision_recall_chart(estimate, "png")
        )
    if estimate.calibration:
        pictures["Calibration"] = QImage.fromData(
            charts.calibration_chart(estimate.calibration, "png")
        )
    tables = {
        "matrix": matrix.reset_index(names="truth"),
        "roc": estimate.roc,
        "precision-recall": estimate.precision_recall,
    }
    return Result("Results of the audit", "".join(parts), pictures, tables)
