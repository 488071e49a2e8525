"""95% intervals for a share, of independent objects or of objects within cases."""

import math

from scipy.special import betaincinv, stdtrit

Interval = tuple[float, float]

_TAIL = 0.025


def clopper_pearson(share: float, objects: float) -> Interval:
    """For independent objects. Counts need not be whole."""
    some, rest = share * objects, (1 - share) * objects
    low = betaincinv(some, rest + 1, _TAIL) if some > 1e-9 else 0
    high = betaincinv(some + 1, rest, 1 - _TAIL) if rest > 1e-9 else 1
    return float(low), float(high)


def korn_graubard(share: float, worth: float, cases: int, objects: float = math.inf) -> Interval:
    """For `objects` that are `worth` so many independent ones, as judged from only `cases`."""
    discount = (stdtrit(objects - 1, _TAIL) / stdtrit(cases - 1, _TAIL)) ** 2
    return clopper_pearson(share, max(worth, 1e-3) * discount)
