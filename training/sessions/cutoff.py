"""Which clicks a version has counted: those up to its cutoff, and the strays that it lists.

Strays do not move the cutoff, or they would hide the true clicks that are still to be given.
"""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from model_store import DataSummary
from model_store.manifest import Stray
from training.sessions.log import Sessions
from training.sessions.period import extended, period_of

type Mask = NDArray[np.bool_]

MAX_STRAYS = 10_000
"""A manifest lists no more clicks than this."""


def cutoff_of(log: Sessions, data: DataSummary | None = None) -> datetime | None:
    """Of a version that has this log, on top of one that learnt from `data`."""
    if data is None or data.cutoff is None:
        period = period_of(log)
        return period and datetime.fromtimestamp(period.end, UTC)
    # The visitors of earlier logs count too, or small logs in a row would never move the cutoff.
    earlier = np.array([each.second for each in data.strays if each.is_visitors_last], float)
    if log.dates is not None:
        earlier = earlier[~np.isin(earlier, np.floor(log.dates))]
    end = extended(data.cutoff.timestamp(), log, earlier)
    return max(data.cutoff, datetime.fromtimestamp(end, UTC))


def reaches(log: Sessions, cutoff: datetime) -> bool:
    """Whether the log holds the click that set this cutoff, if only among its strays."""
    return log.dates is not None and bool((np.abs(log.dates - cutoff.timestamp()) < 1e-3).any())


def clicks_after(log: Sessions, cutoff: datetime | None) -> Mask:
    """Which clicks are known to be later. A manifest keeps its cutoff to the microsecond."""
    if cutoff is None or log.dates is None:
        return np.zeros(len(log.clicks), bool)
    return log.dates > cutoff.timestamp() + 1e-6


def as_strays(log: Sessions, clicks: Mask) -> list[Stray]:
    """The marked clicks, which must have dates."""
    if log.dates is None:
        return []
    is_last = np.zeros(len(log.clicks), bool)
    is_last[log.offsets[1:] - 1] = log.is_last_visit
    return [
        Stray(int(log.dates[at]), log.item_ids[log.clicks[at]], bool(is_last[at]))
        for at in np.flatnonzero(clicks).tolist()
    ]


def still_ahead(strays: list[Stray], cutoff: datetime | None) -> list[Stray]:
    return [each for each in strays if cutoff and each.second + 1 > cutoff.timestamp()]


def unseen_clicks(log: Sessions, data: DataSummary) -> Mask:
    """Which clicks are known to be new to the version that learnt from `data`."""
    unseen = clicks_after(log, data.cutoff)
    strays = Counter((each.second, each.item_id) for each in data.strays)
    if log.dates is not None and strays:
        alike = unseen & np.isin(np.floor(log.dates), [second for second, _ in strays])
        for at, click in zip(np.flatnonzero(alike), as_strays(log, alike), strict=True):
            unseen[at] = strays[click.second, click.item_id] <= 0
            strays[click.second, click.item_id] -= 1
    return unseen


def unseen_sessions(log: Sessions, data: DataSummary) -> Mask:
    """Which sessions have no click that the version may have been trained on."""
    return np.minimum.reduceat(unseen_clicks(log, data), log.offsets[:-1])


def with_few_strays(log: Sessions, data: DataSummary | None = None) -> tuple[Sessions, list[str]]:
    """The log without its new strays if they are too many to list, and a note on that."""
    cutoff = cutoff_of(log, data)
    strays, listed = clicks_after(log, cutoff), 0
    if data is not None and data.cutoff is not None:
        strays &= unseen_clicks(log, data)
        listed = len(still_ahead(data.strays, cutoff))
    if not strays.any() or strays.sum() + listed <= MAX_STRAYS:
        return log, []
    note = f"{strays.sum():,} clicks are dated ahead of the rest, and wait for a later run."
    return log.keep_clicks(~strays), [note]
