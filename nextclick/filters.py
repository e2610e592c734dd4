"""Stock, categories and candidates, resolved once into the set of items that a list may hold."""

from collections.abc import Callable, Mapping
from threading import Lock
from typing import Any

import numpy as np

from model_store.arrays import Items
from model_store.tables import Tables
from nextclick.catalogue import Catalogue
from nextclick.options import ListOptions

CACHED_SETS = 256
CACHED_ITEMS = 2**27
"""With each cached set a GPU keeps a number for every item, so this caps sets times items."""
CACHED_MEMBERS = 2**20
"""With each cached set a CPU may keep a 32-byte code for every member, so the sets may together
hold this many members, plus twice the number of items."""
NONE = np.zeros(0, np.int32)


class Allowed:
    def __init__(self, items: Items, reserves: Items = NONE, everything: bool = False) -> None:
        self.items = items
        """Sorted and distinct."""
        self.reserves = reserves
        """Allowed too, but the model knows nothing of them: they only fill a short list."""
        self.everything = everything
        self._forms: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self.items)

    def filled(self, items: Items, count: int) -> Items:
        """Those of `items`, then reserves up to the count."""
        return np.append(items, self.reserves[: max(count - len(items), 0)])

    def keep(self, items: Items) -> Items:
        """0 in place of those that are not allowed."""
        if self.everything:
            return items
        if not len(self.items):
            return np.zeros_like(items)
        kept: Items = items * (
            self.items.take(self.items.searchsorted(items), mode="clip") == items
        )
        return kept

    def as_form[Form](self, convert: Callable[[Items], Form]) -> Form:
        """The set as one retriever needs it, such as a bitmap, made once."""
        if convert not in self._forms:
            self._forms[convert] = convert(self.items)
        form: Form = self._forms[convert]
        return form


class Filters:
    def __init__(self, catalogue: Catalogue, tables: Tables, ignore_stock: bool = False) -> None:
        self._catalogue, self._ids, self._has_vector = catalogue, tables.item_ids, tables.has_vector
        self._available = catalogue.available.copy()
        self._available[1:] |= ignore_stock
        self._by_categories: dict[frozenset[str], Allowed] = {}
        self._cache_size = min(CACHED_SETS, CACHED_ITEMS // len(self._ids) + 1)
        self._lock = Lock()

    def set_availability(self, overrides: Mapping[str, bool]) -> None:
        items = self._ids.indices(overrides)
        wanted = np.fromiter(overrides.values(), bool, len(overrides)) & (items > 0)
        with self._lock:
            if (self._available[items] != wanted).any():
                self._available[items] = wanted
                self._by_categories.clear()

    def resolve(self, options: ListOptions) -> Allowed:
        allowed = self._in_stock(frozenset(options.categories))
        if options.candidates is None:
            return allowed
        candidates = np.unique(self._ids.indices(options.candidates))
        candidates = candidates[self._available[candidates]]
        if options.categories:
            listed = allowed.keep(candidates) | Allowed(allowed.reserves).keep(candidates)
            candidates = candidates[listed > 0]
        return Allowed(candidates)

    def _in_stock(self, categories: frozenset[str]) -> Allowed:
        with self._lock:
            cached = self._by_categories
            if (allowed := cached.pop(categories, None)) is None:
                allowed = self._collect(categories)
                self._make_room()
            cached[categories] = allowed  # Last, so that the longest unused is first.
            return allowed

    def _make_room(self) -> None:
        cached, members = self._by_categories, CACHED_MEMBERS + 2 * len(self._ids)
        while len(cached) >= self._cache_size or self._cached_members() > members:
            del cached[next(iter(cached))]

    def _cached_members(self) -> int:
        return sum(len(each) + len(each.reserves) for each in self._by_categories.values())

    def _collect(self, categories: frozenset[str]) -> Allowed:
        if categories:
            members = self._catalogue.members(categories)
            items = members[self._available[members]]
        else:
            items = np.flatnonzero(self._available).astype(np.int32)
        known = self._has_vector[items]
        return Allowed(items[known], items[~known], len(items) == len(self._ids) - 1)
