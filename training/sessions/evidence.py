"""Anyone with a browser can send events, so what one visitor can teach is limited."""

from collections.abc import Container

import numpy as np

from training.sessions.log import Sessions

MAX_CLICKS_ON_AN_ITEM = 8
VISITORS_TO_CONFIRM = 3


def credible_clicks(log: Sessions, known: Container[str]) -> tuple[Sessions, list[str]]:
    """The log without the clicks that are not to be learnt from, and notes on those.

    An id that only visitors have sent, and that is not `known`, needs several visitors to vouch
    for it. The cap on repeats also limits how many items one visitor can pair with one of them.
    """
    visitors = np.bincount(log.clicks[log.times_clicked_before == 0], minlength=len(log.item_ids))
    doubted = np.array([each in log.unconfirmed and each not in known for each in log.item_ids])
    unconfirmed = (doubted & (visitors < VISITORS_TO_CONFIRM))[log.clicks]
    excessive = (log.times_clicked_before >= MAX_CLICKS_ON_AN_ITEM) & ~unconfirmed
    reasons = {
        f"on unknown items that under {VISITORS_TO_CONFIRM} session ids have sent": unconfirmed,
        f"beyond a visitor's first {MAX_CLICKS_ON_AN_ITEM} on one item": excessive,
    }
    notes = [f"Left out {out.sum():,} clicks {why}." for why, out in reasons.items() if out.any()]
    return log.keep_clicks(~(unconfirmed | excessive)) if notes else log, notes
