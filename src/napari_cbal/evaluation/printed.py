"""Results that show themselves in a terminal and in a notebook."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence

import pandas as pd

Parts = list[str | pd.DataFrame]
"""Paragraphs and tables."""


def as_text(parts: Parts, findings: Sequence[object]) -> str:
    blocks = [
        "\n".join(textwrap.fill(line, 100) for line in part.splitlines())
        if isinstance(part, str)
        else part.to_string(na_rep="")
        for part in parts
    ]
    notes = [textwrap.fill(f"- {each}", 100, subsequent_indent="  ") for each in findings]
    return "\n\n".join([*blocks, "\n".join(["Findings", *notes])] if notes else blocks)


def as_html(parts: Parts, findings: Sequence[object]) -> str:
    blocks = [
        "<p>{}</p>".format(html.escape(part).replace("\n", "<br>"))
        if isinstance(part, str)
        else part.to_html(escape=True, na_rep="")
        for part in parts
    ]
    notes = "".join(f"<li>{html.escape(str(each))}</li>" for each in findings)
    return f"{''.join(blocks)}<ul>{notes}</ul>"


class Printed(ABC):
    findings: Sequence[object]

    @abstractmethod
    def _parts(self) -> Parts:
        """What to show above the findings."""

    def __repr__(self) -> str:
        return as_text(self._parts(), self.findings)

    def _repr_html_(self) -> str:
        return as_html(self._parts(), self.findings)
