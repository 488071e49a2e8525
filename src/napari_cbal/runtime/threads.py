"""Doing one thing to many files at once."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Like `map`, errors included. Closing it drops the calls that have not begun."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "cbal-read") as pool:
        yield from pool.map(function, items)
