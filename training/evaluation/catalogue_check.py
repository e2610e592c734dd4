"""The gate's check that a version and the catalogue speak of the same items."""

import numpy as np

from model_store import Check
from model_store.feed_merge import MIN_SHARE_KNOWN
from nextclick import Recommender


def check_catalogue(new: Recommender) -> Check:
    """After a whole feed, only its items are listed, so a model of other ids would go unused."""
    name, assortment, popularity = "catalogue", new.assortment, new.tables.popularity
    if new.catalogue.feed.whole_since is None:
        return Check.judged(name, True, "No whole feed limits which of its items are listed.")
    is_fed = (assortment.columns.row_of > 0) | (assortment.stand_ins.group_of > 0)
    share = float(np.dot(popularity, is_fed[: len(popularity)]))
    detail = f"The catalogue has the items of {share:.0%} of the recent clicks."
    if share < MIN_SHARE_KNOWN:
        detail += " Load one that has the log's ids."
    return Check.judged(name, share >= MIN_SHARE_KNOWN, detail)
