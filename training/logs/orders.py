"""Gathering a log's purchases into orders."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nextclick.actions import Actions
from training.logs.ordering import Clicks
from training.sessions import Sessions


def find_orders(
    clicks: Clicks, item_ids: NDArray[np.object_], types: list[str], actions: Actions, longest: int
) -> Sessions | None:
    """One order for each order id, and one for each session's purchases that have none.

    An event without a type is a purchase if it has an order id. An order with more lines than
    `longest` is left out, as a bot's session is.
    """
    is_purchase = np.array([False, *(actions.of(name) == "purchase" for name in types)])
    bought = clicks[is_purchase[clicks.kind] | ((clicks.kind == 0) & (clicks.order > 0))]
    _, session = np.unique(bought.session, return_inverse=True)
    order = np.where(bought.order > 0, bought.order, -1 - session)
    bought = replace(bought, session=order.astype(np.uint64))
    bought = bought.taken(np.lexsort((bought.seconds, order)))
    lengths = bought.lengths()
    bought = bought[np.repeat(lengths <= longest, lengths)]
    return bought.as_sessions(item_ids, types) if len(bought.item) else None
