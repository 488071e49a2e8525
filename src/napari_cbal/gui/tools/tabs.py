"""The tabs that follow Review."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name

from qtpy.QtWidgets import QWidget

from napari_cbal.gui.bench import Bench, Tab
from napari_cbal.gui.tools.tool import Pages


def _late(name: str) -> Callable[[Bench], QWidget]:
    """A page's libraries are imported when it is first opened, so the window starts quickly."""
    return lambda bench: resolve_name(f"napari_cbal.gui.tools.{name}")(bench)


_RESULTS = {
    "Report": (_late("report_page:ReportPage"), "The whole study in one file."),
    "Import": (_late("import_page:ImportPage"), "Labels from outlines drawn elsewhere."),
    "Export": (_late("export_page:ExportPage"), "Labels, scores and heat maps for other tools."),
    "Model": (_late("model_page:ModelPage"), "Save the model, or score new slides with one."),
}
_ANALYSES = {
    "Table": (_late("table_page:TablePage"), "The prediction error for a table of measurements."),
    "Nuclei": (_late("nuclei_page:NucleiPage"), "Measure nuclei, and test a rule on them."),
    "Experiments": (_late("experiments_page:ExperimentsPage"), "The experiments of Doyle 2011."),
}

TABS = [
    Tab("Audit", _late("audit_tab:AuditTab"), "Measure the error on held-out patients."),
    Tab(
        "Results", partial(Pages, pages=_RESULTS), "Report, import, export and saved models.", False
    ),
    Tab(
        "Analysis", partial(Pages, pages=_ANALYSES), "Error estimates, nuclei, experiments.", False
    ),
]
