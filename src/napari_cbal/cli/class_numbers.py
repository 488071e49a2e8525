"""A flag that gives a number for each class."""

from typing import Any

import click


class ClassNumbers(click.ParamType):  # type: ignore[type-arg]
    """Reads `cancer=5,benign=5`."""

    name = "class=n,..."

    def __init__(self, number: type[int] | type[float]) -> None:
        self._number = number

    def convert(self, value: Any, param: Any, ctx: Any) -> dict[str, float]:
        try:
            pairs = [part.rsplit("=", 1) for part in value.split(",")]
            return {name.strip(): self._number(amount) for name, amount in pairs}
        except ValueError:
            example = "cancer=5,benign=5" if self._number is int else "cancer=0.04,benign=0.96"
            self.fail(f"{value!r} is not of the form {example}.", param, ctx)
