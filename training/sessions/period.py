"""The time that a log covers, which a few wrongly dated rows cannot stretch."""

from time import time
from typing import NamedTuple

import numpy as np

from training.sessions.log import Sessions

HOUR = 3600
BULK = 0.1, 0.9
"""The sessions between these quantiles of time are taken to be dated rightly."""
FEW_SESSIONS, FEW_SHARE = 5, 0.001
"""Up to this many sessions, or this share of a large log, are too few to set its end."""


class Period(NamedTuple):
    start: float
    end: float
    """Both are times of clicks, in epoch seconds."""


def period_of(log: Sessions) -> Period | None:
    """None for a log without times."""
    times = log.some_times if log.times is None else log.times
    if times is None or not len(times):
        return None
    # Sessions are counted rather than clicks, since one wrong clock dates a whole session.
    ends = np.sort(times if log.times is None else np.maximum.reduceat(times, log.offsets[:-1]))
    ends = ends[: max(np.count_nonzero(ends <= time()), 1)]

    # A few last sessions are strays if a silence far longer than this shop's usual precedes them.
    few = min(max(FEW_SESSIONS, int(FEW_SHARE * len(ends))), len(ends) // 3)
    last = ends[-few - 1 :]
    longest_lately = np.diff(ends[: len(ends) - few][-100:]).max(initial=0)
    silences = np.flatnonzero(np.diff(last) > max(HOUR, 2 * longest_lately))
    end = min(last[silences[0] if len(silences) else -1], time())

    # Early rows are strays if they lie further before the bulk than the bulk is long.
    early, late = np.quantile(ends, BULK, method="nearest")
    start = times.min(where=times >= early - max(late - early, 24 * HOUR), initial=end)
    return Period(float(start), float(times.max(where=times <= end, initial=start)))
