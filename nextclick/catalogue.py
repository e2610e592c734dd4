"""A version's items: the one place where the shop's ids become indices, and back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from nextclick.tables import Items, Ragged, Table

# Never part of UTF-8. It ends each stored id, so that one which is too long, or which ends in
# NUL, cannot pass for another in a fixed-width array.
END = b"\xff"


@dataclass(frozen=True, slots=True)
class Product:
    """A row of the shop's catalogue."""

    item_id: str
    title: str = ""
    description: str = ""
    categories: tuple[str, ...] = ()
    available: bool = True


class Names:
    """Strings and their indices, with no dictionary for each worker to build.

    They are found by their sorted hashes: searching the strings themselves misses the processor's
    cache at nearly every step.
    """

    def __init__(self, tables: Mapping[str, Table], name: str) -> None:
        self._names, self._order = tables[name], tables[f"{name}_order"]
        self._hashes = tables[f"{name}_hashes"]
        self._most_alike = int(tables[f"{name}_most_alike"][0])
        """How many share one hash; all but always 1."""

    @staticmethod
    def pack(name: str, names: Iterable[str]) -> dict[str, Table]:
        """The first of `names` must be the empty string, which stands for any unknown one."""
        encoded = [text.encode() + END for text in names]
        hashes = _hashes_of(encoded)
        order = np.argsort(hashes).astype(np.int32)
        return {
            name: np.array(encoded),
            f"{name}_order": order,
            f"{name}_hashes": hashes[order],
            f"{name}_most_alike": np.unique(hashes, return_counts=True)[1].max(keepdims=True),
        }

    def __len__(self) -> int:
        return len(self._names)

    def indices(self, names: Iterable[str]) -> Items:
        """0 for those that are unknown."""
        encoded = [name.encode(errors="surrogatepass") + END for name in names]
        keys, found = np.array(encoded, self._names.dtype), np.zeros(len(encoded), np.int32)
        first = self._hashes.searchsorted(_hashes_of(encoded))
        for step in range(self._most_alike):
            nearest = self._order.take(first + step, mode="clip")
            found |= nearest * (self._names[nearest] == keys)
        return found

    def names(self, indices: Items) -> list[str]:
        return [name[:-1].decode() for name in self._names[indices].tolist()]


class Catalogue:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.ids = Names(tables, "item_ids")
        self.available = tables["available"]
        self._categories = Names(tables, "categories")
        self._members = Ragged(tables, "category_members")
        self._products = Ragged(tables, "products")
        self._searchable = Ragged(tables, "searchable")

    @staticmethod
    def pack(item_ids: Sequence[str], products: Mapping[str, Product]) -> dict[str, Table]:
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
        return {
            "available": np.array([False, *(not row or row.available for row in rows[1:])]),
            **Names.pack("item_ids", item_ids),
            **Names.pack("categories", members),
            **Ragged.pack("category_members", member_rows, np.int32),
            **Ragged.pack("products", (_serialise(row) if row else b"" for row in rows)),
            **Ragged.pack("searchable", searchable),
        }

    def __len__(self) -> int:
        return len(self.ids) - 1

    def __contains__(self, item_id: str) -> bool:
        return bool(self.ids.indices([item_id])[0])

    def item_ids(self) -> list[str]:
        """All of them by index, so the first is the empty padding."""
        return self.ids.names(np.arange(len(self.ids), dtype=np.int32))

    def products(self) -> list[Product]:
        """The rows of the shop's catalogue that the version was given."""
        rows = np.flatnonzero(np.diff(self._products.offsets))
        return [self._product(row) for row in rows.tolist()]

    def title(self, item_id: str) -> str:
        return self._product(self.ids.indices([item_id])[0]).title

    def categories_of(self, item_id: str) -> list[str]:
        return list(self._product(self.ids.indices([item_id])[0]).categories)

    def members(self, categories: Iterable[str]) -> Items:
        """The items in any of the categories, sorted."""
        rows = [self._members[row] for row in self._categories.indices(categories)]
        return rows[0] if len(rows) == 1 else np.unique(np.concatenate(rows))

    def search(self, text: str, limit: int) -> list[str]:
        """The items whose title or id holds the text, in any case."""
        rows = self._searchable.rows_holding(text.casefold().encode(errors="surrogatepass"))
        return self.ids.names(np.fromiter(islice(filter(None, rows), limit), np.int32))

    def _product(self, index: int) -> Product:
        row = self._products[index]
        if not len(row):
            return Product("")
        item_id, title, description, categories, available = orjson.loads(row.data)
        return Product(item_id, title, description, tuple(categories), available)


def _hashes_of(encoded: Sequence[bytes]) -> Table:
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded))


def _serialise(row: Product) -> bytes:
    return orjson.dumps([row.item_id, row.title, row.description, row.categories, row.available])
