"""How old each click is, in a unit that means the same for any log."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from training.period import period_of
from training.sessions import Sessions

MAX_PACE = 4
"""A session ages the earlier ones by at most this many times the usual gap between sessions.

Otherwise everything would fade during a long silence, and the first visitor after it would decide
what is popular.
"""


@dataclass(frozen=True)
class Clock:
    """Ages are fractions of the span of the log that was trained on.

    A log without times ages by the order of its sessions, one tick each.
    """

    now: float
    span: float
    timed: bool
    sessions: int
    """How many the span held."""

    @classmethod
    def of(cls, log: Sessions) -> Self:
        sessions = max(len(log), 1)
        if log.times is not None and (period := period_of(log)):
            start = float(np.quantile(log.times[log.times >= period.start], 0.01))
            if period.end > start:
                return cls(period.end, period.end - start, timed=True, sessions=sessions)
        return cls(len(log), sessions, timed=False, sessions=sessions)

    def after(self, later: Sessions) -> tuple[Self, float]:
        """This clock once `later` has happened too, and how much that has aged earlier clicks."""
        if not self.timed:
            now = self.now + len(later)
        else:
            now = self.now if later.times is None else float(later.times.max(initial=self.now))
        elapsed = min((now - self.now) / self.span, MAX_PACE * len(later) / self.sessions)
        return replace(self, now=now), elapsed

    def ages(self, log: Sessions) -> NDArray[np.float32]:
        """Of each click of the log that ends now."""
        by_order = (len(log) - log.session_of_click) / self.sessions
        if not self.timed:
            return by_order.astype(np.float32)
        if log.times is None:
            return np.zeros(len(log.clicks), np.float32)
        return ((self.now - log.times) / self.span).clip(0, MAX_PACE * by_order).astype(np.float32)
