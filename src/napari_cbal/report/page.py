"""The report as one HTML page that loads nothing and runs nothing."""

from base64 import b64encode
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from pandas import isna

from napari_cbal.report import charts
from napari_cbal.report.study import Study


def render(study: Study) -> str:
    environment = Environment(
        loader=PackageLoader("napari_cbal.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, moment=_moment, data=_data)
    return environment.get_template("page.html").render(
        study=study, estimate=study.estimate, target=study.classes[0], charts=charts
    )


def _number(value: float | None, decimals: int = 0) -> str:
    return "–" if isna(value) else f"{value:,.{decimals}f}"


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _data(content: bytes, kind: str = "svg+xml") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
