"""Conditions on attributes, tested on many items at once."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from model_store.arrays import Array, Items
from nextclick.catalogue.assortment import Assortment

ORDERINGS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


class Condition(NamedTuple):
    name: str
    operator: Literal["in", "not_in", "lt", "lte", "gt", "gte"]
    values: tuple[Any, ...]
    """A list is "in" these if any of its entries is. An ordering has one value."""


def passing(assortment: Assortment, conditions: Sequence[Condition], items: Items) -> Array:
    """For each item, whether it meets every condition. With no value it meets only "not_in"."""
    columns, passes = assortment.columns, np.ones(len(items), bool)
    for name, test, values in conditions:
        if assortment.catalogue.kind_of(name) == "list":
            holds = columns.lists_holding(name, values, items)
        else:
            wanted, found = [columns.encoded(name, it) for it in values], columns.array(name)[items]
            if test in ORDERINGS or len(wanted) == 1:
                holds = ORDERINGS.get(test, operator.eq)(found, wanted[0])
            else:
                holds = np.isin(found, wanted)
        passes &= ~holds if test == "not_in" else holds
    return passes


def select(assortment: Assortment, conditions: Sequence[Condition]) -> Items:
    """The items on sale that meet the conditions, sorted. One on a text spares a pass over all."""
    kind_of = assortment.catalogue.kind_of
    narrow = (
        it for it in conditions if it.operator == "in" and kind_of(it.name) in ("text", "list")
    )
    if first := next(narrow, None):
        items = assortment.columns.may_hold(first.name, first.values)
        items = items[assortment.on_sale[items]]
    else:
        items = np.flatnonzero(assortment.on_sale).astype(np.int32)
    return items[passing(assortment, conditions, items)] if conditions else items
