"""How old each click is, in a unit that means the same for any log."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from training.sessions import Sessions


@dataclass(frozen=True)
class Clock:
    """Ages are fractions of the span of the log that was trained on.

    A log without times ages by the order of its sessions, one tick each.
    """

    now: float
    span: float
    timed: bool

    @classmethod
    def of(cls, log: Sessions) -> Self:
        if log.times is not None:
            # A few stray early times must not squeeze all the others together.
            start, now = float(np.quantile(log.times, 0.01)), float(log.times.max())
            if now > start:
                return cls(now, now - start, timed=True)
        return cls(len(log), max(len(log), 1), timed=False)

    def after(self, later: Sessions) -> Clock:
        """This clock, once `later` has happened too."""
        if not self.timed:
            return Clock(self.now + len(later), self.span, timed=False)
        newest = self.now if later.times is None else later.times.max(initial=self.now)
        return Clock(float(newest), self.span, timed=True)

    def ages(self, log: Sessions) -> NDArray[np.float32]:
        """Of each click of the log that ends now."""
        if not self.timed:
            return ((len(log) - log.session_of_click) / self.span).astype(np.float32)
        if log.times is None:
            return np.zeros(len(log.clicks), np.float32)
        return ((self.now - log.times) / self.span).astype(np.float32)
