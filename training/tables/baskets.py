"""What is bought together: each item's partners in the log's orders, or else in its sessions."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from model_store.arrays import Ragged
from model_store.tables import Tables
from training.sessions import Sessions
from training.sessions.numbering import renumber
from training.tables.clock import ages_of, clock_of

PARTNERS = 64
MAX_BASKET = 250
"""A larger order is a wholesaler's or a robot's, and its pairs would outnumber all the others."""
HALF_LIFE, LASTING_WEIGHT = 0.3, 0.02
"""An order's weight halves in this share of the log's span, down to this floor."""
SIZE_POWER = 0.85
"""An order's weight is divided by its size to this power, since a large one says less of a pair."""
OWN_POWER, PARTNER_POWER, PRIOR = 0.85, 0.25, 5
"""A pair's weight is divided by each item's, plus the prior, to these powers."""
SHARPNESS = 1.3
ORDERS_A_VISITOR = 3
"""Anyone can send purchases, so all of one visitor's orders weigh no more than this many."""
MIN_BUYERS = 20
BLOCK = 2048


def count_baskets(log: Sessions) -> Tables:
    """The log is in a version's indices."""
    baskets = _orders_within(log) or log
    size = len(log.item_ids)
    ones = np.ones(len(baskets.clicks), np.float32)
    holds = csr_array(
        (ones, (baskets.session_of_click, baskets.clicks)), (len(baskets), size)
    ).sign()
    sizes, ages = (
        np.diff(holds.indptr),
        ages_of(baskets, clock_of(baskets))[baskets.offsets[1:] - 1],
    )
    weights = (0.5 ** (ages / HALF_LIFE) + LASTING_WEIGHT) / sizes**SIZE_POWER
    weights *= (sizes <= MAX_BASKET) / weights.mean()
    weights /= np.maximum(np.bincount(baskets.visitors)[baskets.visitors] / ORDERS_A_VISITOR, 1)
    weighted = csr_array(diags_array(weights, dtype=np.float32) @ holds)
    totals, by_item = weighted.sum(0) + PRIOR, holds.T.tocsr()

    partners, strengths, counts = [], [], []
    for first in range(0, size, BLOCK):
        pairs = (by_item[first : first + BLOCK] @ weighted).tocoo()
        other = pairs.row + first != pairs.col
        rows, columns, together = pairs.row[other], pairs.col[other], pairs.data[other]
        strength = together / totals[rows + first] ** OWN_POWER / totals[columns] ** PARTNER_POWER
        order = np.lexsort((-strength, rows))
        place = np.arange(len(order)) - rows[order].searchsorted(rows[order])
        kept = order[place < PARTNERS]
        partners.append(columns[kept].astype(np.int32))
        strengths.append((strength[kept] ** SHARPNESS).astype(np.float32))
        counts.append(np.bincount(rows[kept], minlength=pairs.shape[0]))
    offsets = np.append(0, np.concatenate(counts).cumsum())
    return Tables(
        partners=Ragged(np.concatenate(partners), offsets),
        partner_weights=Ragged(np.concatenate(strengths), offsets),
    )


def _orders_within(log: Sessions) -> Sessions | None:
    """None if few visitors have bought two items together."""
    if (orders := log.orders) is None:
        return None
    # The log may be the part before a holdout, while its orders are always the whole file's.
    if orders.times is not None and log.times is not None:
        orders = orders.keep_clicks(orders.times <= log.times.max() + 3600)
    orders = renumber(orders, log.item_ids)
    return orders if orders.usable_visitors >= MIN_BUYERS else None
