"""Attributes as arrays by item index, live changes included, for filters and rules to read."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson

from model_store.arrays import Array, Items, holds, resized, sorted_once
from model_store.columns import NumberColumn, TextColumn, as_number
from model_store.tables import Tables
from nextclick.catalogue.catalogue import MEASURED, Attributes, Catalogue

NO_ITEMS = np.zeros(0, np.int32)
FEW_ITEMS = 1000


class ItemColumns:
    """An attribute's array is made when it is first read, so the others cost a worker nothing."""

    def __init__(self, tables: Tables, catalogue: Catalogue, item_of_row: Items, size: int) -> None:
        self.catalogue, self.item_of_row = catalogue, item_of_row
        self._tables = tables
        self.row_of = np.zeros(size, np.int32)
        self.row_of[item_of_row] = np.arange(len(item_of_row))
        self._live: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        """By attribute and item, the live changes that hold."""
        self._arrays: dict[str, Array] = {}
        self._live_codes: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def value(self, name: str, item: int) -> Any:
        if name in MEASURED:
            return self.array(name).item(item)
        live = self._live.get(name, {}).get(item)
        return self.catalogue.feed.value(name, self.row_of.item(item)) if live is None else live

    def array(self, name: str) -> Array:
        """Numbers, with NaN for none; or for a text or a list, codes, with 0 for none."""
        if name not in self._arrays:
            column = self.catalogue.feed.columns.get(name)
            if name in MEASURED:  # Versions of format 1 have no idle days, which then count as 0.
                array = resized(getattr(self._tables, name, np.zeros(0)), len(self.row_of))
            elif column is None:
                array = np.full(len(self.row_of), self.encoded(name, None))
            else:
                by_row = column.values if isinstance(column, NumberColumn) else column.codes
                array = by_row[self.row_of]
            for item, value in self._live.get(name, {}).items():
                array[item] = self.encoded(name, value, is_held=True)
            self._arrays[name] = array
        return self._arrays[name]

    def encoded(self, name: str, value: Any, is_held: bool = False) -> float:
        """A value as `array` has it. A text that no item has gets -1, unless one now `is_held`."""
        kind, column = self.catalogue.kind_of(name), self.text_column(name)
        if kind in ("number", "flag", "date"):
            try:
                return as_number(kind, value)
            except ValueError, TypeError:  # A feed has changed the kind under a live change.
                return np.nan
        if not value:
            return 0
        text, codes = (
            value if isinstance(value, str) else orjson.dumps(value).decode(),
            self._live_codes[name],
        )
        if code := (column and column.cells.code_of(text)) or codes.get(text):
            return code
        fed = len(column.cells.hashes) if column else 1
        return codes.setdefault(text, fed + len(codes)) if is_held else -1

    def text_column(self, name: str) -> TextColumn | None:
        column = self.catalogue.feed.columns.get(name)
        return column if isinstance(column, TextColumn) else None

    def may_hold(self, name: str, terms: Iterable[str]) -> Items:
        """Sorted items, among which are all that have one of these texts or list entries."""
        column = self.text_column(name)
        parts = [self.item_of_row[column.rows_with(term)] for term in terms] if column else []
        return sorted_once(np.concatenate([*parts, self._changed(name)]))

    def lists_holding(self, name: str, terms: Iterable[str], items: Items) -> Array:
        """For each item, whether its list holds one of the terms."""
        column, rows, wanted = self.text_column(name), self.row_of[items], set(terms)
        members = [column.rows_with(term) for term in wanted] if column else []
        if len(items) <= FEW_ITEMS:
            found = np.any([np.zeros(len(items), bool), *(holds(it, rows) for it in members)], 0)
        else:
            found = np.isin(rows, np.concatenate([NO_ITEMS, *members]), kind="table")
        if live := self._live.get(name):
            for place, item in self._live_among(name, items):
                found[place] = not wanted.isdisjoint(_listed(live[item]))
        return np.asarray(found)

    def set_live(self, item: int, live: Attributes) -> set[str]:
        """Replace the item's live changes, and give the attributes that differ."""
        names = live.keys() | {name for name, values in self._live.items() if item in values}
        names = {name for name in names if self._live[name].get(item) != live.get(name)}
        for name in names:
            self._live[name].pop(item, None)
            if name in live:
                self._live[name][item] = live[name]
            if name in self._arrays:
                self._arrays[name][item] = self.encoded(name, self.value(name, item), is_held=True)
        return names

    def grow(self, size: int) -> None:
        self.row_of = resized(self.row_of, size)
        self._arrays.clear()

    def _changed(self, name: str) -> Items:
        return np.fromiter(self._live.get(name, ()), np.int32)

    def _live_among(self, name: str, items: Items) -> list[tuple[int, int]]:
        if len(items) <= FEW_ITEMS:
            return [
                (at, item) for at, item in enumerate(items.tolist()) if item in self._live[name]
            ]
        places = np.flatnonzero(np.isin(items, self._changed(name)))
        return list(zip(places.tolist(), items[places].tolist(), strict=True))


def _listed(value: Any) -> list[str]:
    return value if isinstance(value, list) else [str(value)]
