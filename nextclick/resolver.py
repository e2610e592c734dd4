"""Where the shop's ids become a version's indices: from queries to requests and histories."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextclick.catalogue.assortment import Assortment
from nextclick.catalogue.conditions import Condition
from nextclick.events import Event
from nextclick.filters import Eligible, Filters
from nextclick.histories import Histories
from nextclick.options import ListOptions
from nextclick.query import Query
from nextclick.stages.rules import depth_needed, excluded_ids
from nextclick.stages.values import Request


class Resolved(NamedTuple):
    requests: list[Request]
    histories: Histories


@dataclass(frozen=True)
class Resolver:
    assortment: Assortment
    filters: Filters
    max_clicks: int
    click_types: frozenset[str] | None
    """The types that the version was trained on, in lower case; None if every type counts."""

    def clicks_in(self, events: Iterable[Event]) -> list[str]:
        """The items of the events that count for this version: its own types, and untyped ones."""
        types = self.click_types
        if types is None:
            return [event.item_id for event in events]
        return [each.item_id for each in events if not each.type or each.type.casefold() in types]

    def excluded_ids(self, query: Query) -> Sequence[str]:
        return excluded_ids(self.clicks_in(query.events), query.options)

    def eligible(self, options: ListOptions) -> Eligible:
        categories, given = tuple(sorted(options.categories)), options.candidates
        conditions = (Condition("categories", "in", categories),) if categories else ()
        candidates = None if given is None else self.assortment.indices(given)
        return self.filters.eligible(conditions, candidates)

    def resolve(self, queries: Sequence[Query]) -> Resolved:
        # One lookup serves the whole batch: each query's clicks, then its excluded items.
        item_ids: list[str] = []
        bounds = [0]
        for query in queries:
            item_ids += (clicks := self.clicks_in(query.events))
            bounds.append(len(item_ids))
            item_ids += excluded_ids(clicks, query.options)
            bounds.append(len(item_ids))
        items = self.assortment.indices(item_ids)

        requests, indices = [], items.tolist()
        for query, start, end in zip(queries, bounds[1::2], bounds[2::2], strict=True):
            options, excluded = query.options, set(indices[start:end])
            eligible = self.eligible(options)
            depth = depth_needed(options, excluded, eligible)
            requests.append(Request(options, eligible, excluded, depth))
        read, edges = self.assortment.stand_ins.read_as[items], np.array(bounds)
        return Resolved(requests, Histories.of(read, edges[:-1:2], edges[1::2], self.max_clicks))
