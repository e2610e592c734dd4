"""The release gate: the reasons not to make a new version live."""

import numpy as np

from model_store import Manifest
from nextclick.rank_metrics import METRICS
from training.evaluation.replay import DEPTH, Ranks
from training.evaluation.summary import interval

MARGIN = 0.02
"""Of the rival's figure. On a large log, even the luck of a seed passes a test of significance."""
MIN_SESSIONS = 20
FEWEST_ITEMS, FEWEST_EVENTS = 0.5, 0.25
"""As shares of the live version's."""
DAY = 86_400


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


def cut_short(new: Manifest, live: Manifest) -> list[str]:
    """By the items clicked, since a full catalogue file must not hide a truncated log."""
    now, before = new.settings["trained_items"], live.settings["trained_items"]
    ends, live_ends = new.data.cutoff, live.data.cutoff
    slack = max(DAY, live.settings["clock"]["span"] / 10)
    if now < FEWEST_ITEMS * before:
        fault = f"Its catalogue has collapsed: the log has {now:,} items, against {before:,}"
    elif ends and live_ends and (live_ends - ends).total_seconds() > slack:
        fault = f"Its log ends on {ends:%Y-%m-%d}, against {live_ends:%Y-%m-%d}"
    elif new.parent is None and new.data.events < FEWEST_EVENTS * live.data.events:
        fault = f"Its log has {new.data.events:,} clicks, against {live.data.events:,}"
    else:
        return []
    return [f"{fault} for the live version. Was the export cut short?"]
