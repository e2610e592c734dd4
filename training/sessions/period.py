"""The time that a log covers, which a few visitors or wrongly dated rows cannot stretch."""

from time import time
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from training.sessions.log import Sessions

HOUR = 3600
BULK = 0.1, 0.9
"""The visitors between these quantiles of time are taken to be dated rightly."""
FEW_VISITORS, FEW_SHARE = 20, 0.001
"""Up to this many visitors, or this share of a large log, are too few to set its end."""


class Period(NamedTuple):
    start: float
    end: float
    """Both are times of clicks, in epoch seconds."""


def period_of(log: Sessions) -> Period | None:
    """None for a log without times."""
    if (times := log.dates) is None or not len(ends := _last_seen(log)):
        return None
    ends = ends[: max(np.count_nonzero(ends <= time()), 1)]
    end = min(_before_strays(ends, len(ends) // 3), time())

    # Early rows are strays if they lie further before the bulk than the bulk is long.
    early, late = np.quantile(ends, BULK, method="nearest")
    start = times.min(where=times >= early - max(late - early, 24 * HOUR), initial=end)
    return Period(float(start), float(times.max(where=times <= end, initial=start)))


def extended(end: float, later: Sessions, others: ArrayLike = ()) -> float:
    """Where a period ends once it takes in another log, all of which may be strays.

    `others` are the last times of visitors whom that log lacks.
    """
    ends = np.sort(np.append(_last_seen(later), others))
    ends = np.r_[end, ends[(end < ends) & (ends <= time())]]
    return _before_strays(ends, len(ends) - 1)


def _last_seen(log: Sessions) -> NDArray[np.float64]:
    """Each visitor's last time, sorted. One wrong clock dates all of a visitor's clicks."""
    if log.dates is None:
        return np.empty(0)
    ends = np.maximum.reduceat(log.dates, log.offsets[:-1])[log.is_last_visit]
    return np.sort(ends[np.isfinite(ends)])


def _before_strays(ends: NDArray[np.float64], at_most: int) -> float:
    """A few last visitors are strays if a silence far longer than the usual precedes them."""
    few = min(max(FEW_VISITORS, int(FEW_SHARE * len(ends))), at_most)
    last = ends[-few - 1 :]
    # The first gap may be the one between two logs, which says nothing about the shop's pace.
    longest_lately = np.diff(ends[1 : len(ends) - few][-100:]).max(initial=0)
    silences = np.flatnonzero(np.diff(last) > max(HOUR, 2 * longest_lately))
    return float(last[silences[0] if len(silences) else -1])
