"""How old each click is, in a unit that means the same for any log."""

from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from model_store.manifest import Clock
from training.sessions import Sessions
from training.sessions.period import extended, period_of

MAX_PACE = 4
"""A visitor ages earlier clicks by at most this many times the usual gap between visitors.

Otherwise everything would fade during a long silence, and the first visitor after it would decide
what is popular.
"""


def clock_of(log: Sessions) -> Clock:
    """A log without times ages by the order of its sessions, one tick each."""
    sessions = max(int(log.is_last_visit.sum()), 1)
    if log.times is not None and (period := period_of(log)):
        start = float(np.quantile(log.times[log.times >= period.start], 0.01))
        if period.end > start:
            return Clock(now=period.end, span=period.end - start, timed=True, sessions=sessions)
    return Clock(now=sessions, span=sessions, timed=False, sessions=sessions)


def advanced(clock: Clock, later: Sessions, cutoff: datetime | None = None) -> tuple[Clock, float]:
    """The clock once `later` has happened too, and how much that has aged earlier clicks.

    It goes at least as far as the `cutoff`, which earlier logs may have helped to move.
    """
    visitors = int(later.is_last_visit.sum())
    now = clock.now + visitors
    if clock.timed:
        now = max(extended(clock.now, later), cutoff.timestamp() if cutoff else 0)
    elapsed = min((now - clock.now) / clock.span, MAX_PACE * visitors / clock.sessions)
    return clock.model_copy(update={"now": now}), elapsed


def ages_of(log: Sessions, clock: Clock) -> NDArray[np.float32]:
    """The age of each click of a log that ends now, as a fraction of the clock's span."""
    by_order = np.cumsum(log.is_last_visit[::-1])[::-1][log.session_of_click] / clock.sessions
    if not clock.timed:
        return by_order.astype(np.float32)
    if log.times is None:
        return np.zeros(len(log.clicks), np.float32)
    return ((clock.now - log.times) / clock.span).clip(0, MAX_PACE * by_order).astype(np.float32)


def days_in(clock: Clock) -> float:
    return clock.span / 86_400 if clock.timed else 0


def idle_days(log: Sessions, clock: Clock, otherwise: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each item, the age of its latest click in the log."""
    idle = np.where(log.clicks_per_item > 0, np.inf, otherwise).astype(np.float32)
    np.minimum.at(idle, log.clicks, ages_of(log, clock) * np.float32(days_in(clock)))
    return idle
