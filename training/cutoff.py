"""A version's cutoff: the time up to which it has seen the shop's clicks."""

from datetime import UTC, datetime
from time import time

import numpy as np
from numpy.typing import NDArray

from training.sessions import Sessions


def newest_click(log: Sessions) -> datetime | None:
    """A click dated in the future has a wrong clock, and would hide the true ones to come."""
    times = log.some_times if log.times is None else log.times
    if times is None:
        return None
    newest = times.max(where=times <= time(), initial=times.min())
    return datetime.fromtimestamp(newest, UTC)


def clicks_after(log: Sessions, cutoff: datetime | None) -> NDArray[np.bool_]:
    """Which clicks are known to be later. A manifest keeps its cutoff to the microsecond."""
    if cutoff is None or log.times is None:
        return np.zeros(len(log.clicks), bool)
    return log.times > cutoff.timestamp() + 1e-6


def sessions_after(log: Sessions, cutoff: datetime | None) -> NDArray[np.bool_]:
    """Which sessions have no click that the version may have been trained on."""
    return np.minimum.reduceat(clicks_after(log, cutoff), log.offsets[:-1])
