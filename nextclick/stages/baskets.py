"""Scoring for a cart: what is bought together with its items, in whatever order they were added."""

from collections.abc import Callable, Sequence

import numpy as np

from model_store.arrays import Array, Items
from model_store.tables import Tables

LATELY = 3
"""The kind of co-visit that counts both directions and fades with age."""
TREND_POWER = 0.2
COVISIT_SHARE = 0.1
EVEN_WEIGHT = 0.2
POPULAR_SHARE = 0.05
"""An item's share of the recent clicks adds this much, which orders those that have no partner."""


def bought_with(
    cart: Sequence[int], tables: Tables, may_list: Callable[[Items], Array], evenness: float
) -> tuple[Items, Array]:
    """The partners of each item of the cart, end to end, with their weights.

    With `evenness`, up to 1, every item's best partner weighs about alike, so that the list covers
    the whole cart rather than the item that has the most faithful partners.
    """
    rows = [_partners(item, tables) for item in cart]
    items, weights = map(np.concatenate, zip(*rows, strict=True))
    owners = np.repeat(np.arange(len(cart)), [len(partners) for partners, _ in rows])
    kept = may_list(items)
    items, weights, owners = items[kept], weights[kept], owners[kept]
    if evenness:
        best = np.full(len(cart), 1e-9)
        np.maximum.at(best, owners, weights)
        places = np.arange(len(owners)) - owners.searchsorted(owners)
        weights = (
            weights * (EVEN_WEIGHT / best[owners]) ** evenness / (1 + evenness * places) ** 0.5
        )
    return items, weights


def log_odds(items: Items, partners: Items, weights: Array, tables: Tables) -> Array:
    """For sorted `items`, among which are all the `partners`. Rising items are favoured."""
    together = np.bincount(items.searchsorted(partners), weights, len(items))
    counts = tables.click_counts[items]
    trend = ((counts[:, 2] + 0.3) / (counts[:, 1] + 2)) ** TREND_POWER
    scores: Array = np.log(together * trend + POPULAR_SHARE * tables.popularity[items] + 1e-12)
    return scores


def _partners(item: int, tables: Tables) -> tuple[Items, Array]:
    """Its co-visits follow, for an item that is seldom ordered or has come since training."""
    counts = tables.covisit_counts[item].reshape(-1, tables.covisits.shape[1])[LATELY]
    order = (-counts).argsort(kind="stable")
    items = tables.covisits[item, order]
    weights = counts[order] * COVISIT_SHARE / (tables.covisit_totals[item, LATELY] + 1)
    if not (tables.has("baskets") and item < len(tables.partners)):
        return items, weights
    return np.append(tables.partners[item], items), np.append(tables.partner_weights[item], weights)
