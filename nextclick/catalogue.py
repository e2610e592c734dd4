"""What the shop sells: titles, categories and stock."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from itertools import islice

import numpy as np
import orjson

from model_store.arrays import Items, Names, Ragged
from model_store.feed import Product as Product
from model_store.tables import Tables


class Catalogue:
    def __init__(self, tables: Tables) -> None:
        self._tables, self.available = tables, tables.available

    def __contains__(self, item_id: str) -> bool:
        return item_id in self._tables.item_ids

    def products(self) -> list[Product]:
        """The rows of the shop's catalogue that the version was given."""
        rows = np.flatnonzero(np.diff(self._tables.products.offsets))
        return [self._product(row) for row in rows.tolist()]

    def title(self, item_id: str) -> str:
        return self._product(self._tables.item_ids.indices([item_id])[0]).title

    def categories_of(self, item_id: str) -> list[str]:
        return list(self._product(self._tables.item_ids.indices([item_id])[0]).categories)

    def members(self, categories: Iterable[str]) -> Items:
        """The items in any of the categories, sorted."""
        tables = self._tables
        rows = [tables.category_members[row] for row in tables.categories.indices(categories)]
        return rows[0] if len(rows) == 1 else np.unique(np.concatenate(rows))

    def search(self, text: str, limit: int) -> list[str]:
        """The items whose title or id holds the text, in any case."""
        rows = self._tables.searchable.rows_holding(text.casefold().encode(errors="surrogatepass"))
        return self._tables.item_ids.names(list(islice(filter(None, rows), limit)))

    def _product(self, index: int) -> Product:
        row = self._tables.products[index]
        if not len(row):
            return Product("")
        item_id, title, description, categories, available = orjson.loads(row.data)
        return Product(item_id, title, description, tuple(categories), available)


def catalogue_tables(item_ids: Sequence[str], products: Mapping[str, Product]) -> Tables:
    rows = [products.get(item_id) for item_id in item_ids]
    members: dict[str, list[int]] = defaultdict(list, {"": []})
    for index, product in enumerate(rows):
        for category in set(product.categories) - {""} if product else ():
            members[category].append(index)
    searchable = (
        f"{item_id}\n{product.title if product else ''}\n".casefold().encode()
        for item_id, product in zip(item_ids, rows, strict=True)
    )
    member_rows = (np.array(items, np.int32).tobytes() for items in members.values())
    return Tables(
        available=np.array([False, *(not row or row.available for row in rows[1:])]),
        categories=Names.of(members),
        category_members=Ragged.of(member_rows, np.int32),
        products=Ragged.of(orjson.dumps(astuple(row)) if row else b"" for row in rows),
        searchable=Ragged.of(searchable),
    )
