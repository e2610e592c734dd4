"""How alike items are, for diversity: by the words of their titles, or else by their vectors."""

import re

import numpy as np
from xxhash import xxh3_64_intdigest

from model_store.arrays import Array, Items, unit_rows
from model_store.tables import Tables
from nextclick.catalogue.item_columns import ItemColumns
from nextclick.catalogue.stand_ins import StandIns

WIDTH = 256
WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")
"""Chinese and Japanese put no spaces between words, so each of their characters counts as one."""
CACHED_TITLES = 8192


class Likeness:
    def __init__(self, tables: Tables, columns: ItemColumns, stand_ins: StandIns) -> None:
        self._tables, self._columns, self._stand_ins = tables, columns, stand_ins
        self._by_title: dict[int, Array] = {}

    def vectors(self, items: Items) -> Array:
        """A row for each item, whose products with one another are cosines."""
        if self._columns.text_column("title"):
            titles = self._columns.array("title")[items].tolist()
            return np.array(list(map(self._of_title, titles, items.tolist(), strict=True)))
        if self._tables.has("network"):
            return unit_rows(self._tables.vectors[self._stand_ins.read_as[items]])
        return np.zeros((len(items), 1), np.float32)

    def _of_title(self, code: int, item: int) -> Array:
        if (vector := self._by_title.get(code)) is None:
            if len(self._by_title) >= CACHED_TITLES:
                self._by_title = {}
            vector = np.zeros(WIDTH, np.float32)
            words = set(WORD.findall((self._columns.value("title", item) or "").casefold()))
            for word in words:  # Signs make words that share a place cancel out on average.
                place, is_positive = divmod(xxh3_64_intdigest(word.encode()) % (2 * WIDTH), 2)
                vector[place] += (1 if is_positive else -1) / len(words) ** 0.5
            self._by_title[code] = vector
        return vector
