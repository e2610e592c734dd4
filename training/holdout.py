"""Setting the latest sessions aside: first to fit the blend, then to validate."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from model_store.errors import NextclickError
from training.sessions import Sessions

SHARE, SMALL_LOG_SHARE = 0.07, 0.2
ENOUGH, PLENTY = 6000, 75_000
"""Examples: a small log gives up more to reach the first, and none gives more than the last."""
MIN_SESSIONS = 50


@dataclass(frozen=True)
class Holdout:
    past: Sessions
    blending: Sessions
    validation: Sessions

    @classmethod
    def of(cls, log: Sessions, earliest: int = 0) -> Self:
        """Whole sessions, by time. Those before number `earliest` all stay in the past."""
        examples = log.example_count
        wanted = min(max(SHARE * examples, min(SMALL_LOG_SHARE * examples, ENOUGH)), PLENTY)
        past, held = log.split(max(_last_examples(log, wanted), earliest))
        return cls(past, *held.split(_last_examples(held, held.example_count / 3)))


def check_size(log: Sessions) -> None:
    usable, items = np.count_nonzero(log.lengths > 1), np.count_nonzero(np.bincount(log.clicks))
    if usable < MIN_SESSIONS:
        raise NextclickError(
            f"Training needs at least {MIN_SESSIONS} sessions of two clicks or more, and this log "
            f"has {usable:,}. Export a longer period, or check the session column with `inspect`."
        )
    if items < 2:
        raise NextclickError(
            "Every click of this log is on one item. Check the item column with `inspect`."
        )


def count_until(log: Sessions, cutoff: datetime | None) -> int:
    """How many of the first sessions a version with this cutoff may have seen: all, if unknown."""
    if cutoff is None or log.times is None:
        return len(log)
    return int(np.count_nonzero(~np.maximum.reduceat(after(log, cutoff), log.offsets[:-1])))


def after(log: Sessions, cutoff: datetime) -> np.typing.NDArray[np.bool_]:
    """Of each click. A manifest keeps its cutoff to the microsecond."""
    assert log.times is not None
    return log.times > cutoff.timestamp() + 1e-6


def _last_examples(log: Sessions, examples: float) -> int:
    """The first of the latest sessions that hold this many; one with examples stays before it."""
    so_far = np.cumsum(log.lengths - 1)
    first = np.searchsorted(so_far, log.example_count - examples, side="right")
    return int(max(first, np.searchsorted(so_far, 1) + 1))
