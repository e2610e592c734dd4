"""How old each click is, in a unit that means the same for any log."""

import numpy as np
from numpy.typing import NDArray

from model_store.manifest import Clock
from training.sessions import Sessions
from training.sessions.period import period_of

MAX_PACE = 4
"""A session ages the earlier ones by at most this many times the usual gap between sessions.

Otherwise everything would fade during a long silence, and the first visitor after it would decide
what is popular.
"""


def clock_of(log: Sessions) -> Clock:
    """A log without times ages by the order of its sessions, one tick each."""
    sessions = max(len(log), 1)
    if log.times is not None and (period := period_of(log)):
        start = float(np.quantile(log.times[log.times >= period.start], 0.01))
        if period.end > start:
            return Clock(now=period.end, span=period.end - start, timed=True, sessions=sessions)
    return Clock(now=len(log), span=sessions, timed=False, sessions=sessions)


def advanced(clock: Clock, later: Sessions) -> tuple[Clock, float]:
    """The clock once `later` has happened too, and how much that has aged earlier clicks."""
    if not clock.timed:
        now = clock.now + len(later)
    else:
        now = clock.now if later.times is None else float(later.times.max(initial=clock.now))
    elapsed = min((now - clock.now) / clock.span, MAX_PACE * len(later) / clock.sessions)
    return clock.model_copy(update={"now": now}), elapsed


def ages_of(log: Sessions, clock: Clock) -> NDArray[np.float32]:
    """The age of each click of a log that ends now, as a fraction of the clock's span."""
    by_order = (len(log) - log.session_of_click) / clock.sessions
    if not clock.timed:
        return by_order.astype(np.float32)
    if log.times is None:
        return np.zeros(len(log.clicks), np.float32)
    return ((clock.now - log.times) / clock.span).clip(0, MAX_PACE * by_order).astype(np.float32)
