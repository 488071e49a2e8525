"""Results that show themselves in a terminal and in a notebook."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence

import pandas as pd

from napari_cbal.evaluation.bartels.objects import Finding


class Printed(ABC):
    findings: Sequence[Finding]

    @abstractmethod
    def summary(self) -> list[str | pd.DataFrame]:
        """The paragraphs and tables to show, without the findings."""

    def __repr__(self) -> str:
        parts = [
            "\n".join(textwrap.fill(line, 100) for line in part.splitlines())
            if isinstance(part, str)
            else part.to_string()
            for part in self.summary()
        ]
        notes = [textwrap.fill(f"- {each}", 100, subsequent_indent="  ") for each in self.findings]
        return "\n\n".join([*parts, "\n".join(["Findings", *notes])] if notes else parts)

    def _repr_html_(self) -> str:
        parts = [
            "<p>{}</p>".format(html.escape(part).replace("\n", "<br>"))
            if isinstance(part, str)
            else part.to_html(escape=True)
            for part in self.summary()
        ]
        notes = "".join(f"<li>{html.escape(each.text)}</li>" for each in self.findings)
        return f"{''.join(parts)}<ul>{notes}</ul>"
