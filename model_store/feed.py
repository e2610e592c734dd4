"""A feed: the shop's items and their attributes, as immutable columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import numpy as np

from model_store.arrays import Array, Names
from model_store.columns import Column, Kind, TextColumn, Value, make_column

STANDARD_KINDS: dict[str, Kind] = {
    "title": "text",
    "description": "text",
    "categories": "list",
    "available": "flag",
    "group": "text",
    "price": "number",
    "brand": "text",
    "url": "text",
    "image": "text",
}
"""The attributes whose meaning the service knows. An item with no `available` is available."""
IS_CHARGE = "is_charge"
"""The flag of an order line that is no product, such as postage. Built-in rails leave it out."""
IGNORES_STOCK = "ignores_stock"
"""The flag of an item whose stock does not decide whether it is available, such as a draft."""
VARIANT_IDS = "variant_ids"
"""The list of the variants that a file's reader has gathered into one item."""
WITHDRAWN = "withdrawn"
"""The flag of an item that a whole feed has dropped. No file and no PATCH can set it by name."""


@dataclass(frozen=True, slots=True)
class Product:
    """The attributes that training reads."""

    item_id: str
    title: str = ""
    description: str = ""
    categories: tuple[str, ...] = ()
    available: bool = True


@dataclass(frozen=True, eq=False)
class Feed:
    item_ids: Names
    columns: Mapping[str, Column]
    stamp: int = 0
    """Rises with each feed that a store takes. It is 0 for a file that has only been read."""
    whole_since: int | None = None
    """The stamp of the first whole feed. From then on, an item that has no row is not listed."""
    changed_at: Mapping[str, Array] = field(default_factory=dict)
    """For each column and row, the stamp of the feed that last changed the value."""
    overrules_stock: bool = False
    """Of a file that has only been read: it says `available` outright, not by way of the stock."""

    @classmethod
    def of(cls, item_ids: Iterable[str], columns: Mapping[str, Column]) -> Self:
        return cls(Names.of(chain([""], item_ids)), columns)

    @classmethod
    def of_products(cls, products: Iterable[Product]) -> Self:
        rows = list(products)
        columns = {
            name: make_column(STANDARD_KINDS[name], [getattr(row, name) for row in rows])
            for name in ("title", "description", "categories", "available")
        }
        return cls.of([row.item_id for row in rows], columns)

    def __len__(self) -> int:
        return len(self.item_ids) - 1

    def value(self, name: str, row: int) -> Value | None:
        column = self.columns.get(name)
        return None if column is None else column[row]

    def product_of(self, variant_id: str) -> str | None:
        """The item into which this variant was gathered, if it was."""
        column = self.columns.get(VARIANT_IDS)
        rows = column.rows_with(variant_id)[:1] if isinstance(column, TextColumn) else ()
        return self.item_ids.names(rows)[0] if len(rows) else None

    def last_change(self, name: str, row: int) -> int:
        """The stamp of the feed that last changed this value; row 0 stands for an absent item."""
        if name == WITHDRAWN and not row:
            return self.whole_since or 0
        return int(self.changed_at[name][row]) if name in self.changed_at else 0

    def withdrawn(self) -> Array:
        """A mask of the rows that are not listed. Row 0 stands for an absent item."""
        mask = self.rows_where(WITHDRAWN, True)
        mask[0] = self.whole_since is not None
        return mask

    def on_sale(self) -> Array:
        return ~(self.withdrawn() | self.rows_where("available", False))

    def rows_where(self, flag: str, value: bool) -> Array:
        """A mask of the rows at which the flag has this value."""
        if flag not in self.columns:
            return np.zeros(len(self.item_ids), bool)
        mask: Array = self.columns[flag].values == value  # type: ignore[union-attr]
        return mask
