"""Stock, categories and candidates, resolved once into the set of items that a list may hold."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from nextclick.catalogue import Catalogue
from nextclick.query import Query
from nextclick.tables import Items

Form = TypeVar("Form")

CACHED_SETS = 256


class Allowed:
    def __init__(self, items: Items, everything: bool = False) -> None:
        self.items = items
        """Sorted and distinct."""
        self.everything = everything
        self._forms: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self.items)

    def keep(self, items: Items) -> Items:
        """0 in place of those that are not allowed."""
        if self.everything or not len(self.items):
            return items if self.everything else np.zeros_like(items)
        kept: Items = items * (
            self.items.take(self.items.searchsorted(items), mode="clip") == items
        )
        return kept

    def as_form(self, convert: Callable[[Items], Form]) -> Form:
        """The set as one retriever needs it, such as a bitmap, made once."""
        if convert not in self._forms:
            self._forms[convert] = convert(self.items)
        form: Form = self._forms[convert]
        return form


class Filters:
    def __init__(self, catalogue: Catalogue, ignore_stock: bool = False) -> None:
        self._catalogue = catalogue
        self._available = catalogue.available.copy()
        self._available[1:] |= ignore_stock
        self._by_categories: dict[frozenset[str], Allowed] = {}

    def set_availability(self, overrides: Mapping[str, bool]) -> None:
        items = self._catalogue.ids.indices(overrides)
        wanted = np.fromiter(overrides.values(), bool, len(overrides)) & (items > 0)
        if (self._available[items] != wanted).any():
            self._available[items] = wanted
            self._by_categories = {}

    def resolve(self, query: Query) -> Allowed:
        categories, cached = frozenset(query.categories), self._by_categories
        if (allowed := cached.pop(categories, None)) is None:
            allowed = self._in_stock(categories)
        cached[categories] = allowed  # Last, so that the longest unused is first.
        if len(cached) > CACHED_SETS:
            cached.pop(next(iter(cached)), None)
        if query.candidates is None:
            return allowed
        candidates = np.unique(self._catalogue.ids.indices(query.candidates))
        return Allowed(candidates[allowed.keep(candidates) > 0])

    def _in_stock(self, categories: frozenset[str]) -> Allowed:
        if not categories:
            items = np.flatnonzero(self._available).astype(np.int32)
            return Allowed(items, everything=len(items) == len(self._catalogue))
        members = self._catalogue.members(categories)
        return Allowed(members[self._available[members]])
