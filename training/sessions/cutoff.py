"""A version's cutoff: the time up to which it has seen the shop's clicks."""

from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from training.sessions.log import Sessions
from training.sessions.period import period_of


def cutoff_of(log: Sessions) -> datetime | None:
    """Strays after the log's period do not move it, or they would hide the true clicks to come."""
    period = period_of(log)
    return period and datetime.fromtimestamp(period.end, UTC)


def reaches(log: Sessions, cutoff: datetime) -> bool:
    """Whether the log holds the click that set this cutoff, if only among its strays."""
    times = log.some_times if log.times is None else log.times
    return times is not None and bool((np.abs(times - cutoff.timestamp()) < 1e-3).any())


def clicks_after(log: Sessions, cutoff: datetime | None) -> NDArray[np.bool_]:
    """Which clicks are known to be later. A manifest keeps its cutoff to the microsecond."""
    if cutoff is None or log.times is None:
        return np.zeros(len(log.clicks), bool)
    return log.times > cutoff.timestamp() + 1e-6


def sessions_after(log: Sessions, cutoff: datetime | None) -> NDArray[np.bool_]:
    """Which sessions have no click that the version may have been trained on."""
    return np.minimum.reduceat(clicks_after(log, cutoff), log.offsets[:-1])
