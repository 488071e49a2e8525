"""How every kernel is compiled."""

import contextlib
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, to code that releases the GIL and is kept on disk where possible."""
    # Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
    )
    # With neither the install nor the home folder writable, compile once in each process.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast("Callable[P, R]", compiled)
