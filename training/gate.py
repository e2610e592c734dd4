"""The release gate: the reasons not to make a new version live."""

import numpy as np

from model_store import Manifest
from nextclick.rank_metrics import METRICS
from training.evaluation.replay import DEPTH, Ranks
from training.evaluation.summary import interval

MARGIN = 0.02
"""Of the rival's figure. On a large log, even the luck of a seed passes a test of significance."""
MIN_SESSIONS = 20
COLLAPSE = 0.5


def clearly_worse(ranks: Ranks, rival: Ranks, rival_name: str) -> list[str]:
    """By a paired 95% interval, on the lists as served. Both are ranks of the same examples."""
    served = ~np.isnan(ranks.served_rank)
    sessions = ranks.session[served]
    if len(np.unique(sessions)) < MIN_SESSIONS:
        return []
    losses = []
    for name in ("hr", "mrr"):
        mine, theirs = (METRICS[name](each.served_rank[served], DEPTH) for each in (ranks, rival))
        low, high = interval(mine - theirs, sessions)
        if high < -MARGIN * theirs.mean():
            losses.append(
                f"{name.upper()}@{DEPTH} {mine.mean():.2%} against {theirs.mean():.2%} "
                f"(95% interval of the difference {100 * low:.2f} to {100 * high:.2f} points)"
            )
    if not losses:
        return []
    return [f"As served, it is clearly worse than {rival_name}: {'; '.join(losses)}."]


def collapsed(new: Manifest, live: Manifest) -> list[str]:
    """By the items clicked: a full catalogue file must not hide a truncated log."""
    now, before = new.settings["trained_items"], live.settings["trained_items"]
    if now >= COLLAPSE * before:
        return []
    return [
        f"Its catalogue has collapsed: the log has {now:,} items, and that of the live version "
        f"had {before:,}. Was the export cut short?"
    ]
