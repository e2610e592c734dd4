"""How alike items are, for diversity: by the phrases of their titles, or else by their vectors."""

import re
from itertools import pairwise

import numpy as np
from xxhash import xxh3_64_intdigest

from model_store.arrays import Array, Items, unit_rows
from model_store.tables import Tables
from nextclick.catalogue.item_columns import ItemColumns
from nextclick.catalogue.stand_ins import StandIns

WIDTH = 256
WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")
"""Chinese and Japanese put no spaces between words, so each of their characters counts as one."""
WORD_WEIGHT = 0.4
"""Of a word, against a pair of neighbouring words."""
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
            vector = self._by_title[code] = _title_vector(self._columns.value("title", item) or "")
        return vector


def _title_vector(title: str) -> Array:
    """Variants share phrases, as in "lunch bag", while a range's products share single words."""
    words = WORD.findall(title.casefold())
    features = dict.fromkeys(words, WORD_WEIGHT) | dict.fromkeys(
        map(" ".join, pairwise(words)), 1.0
    )
    vector = np.zeros(WIDTH, np.float32)
    for feature, weight in features.items():  # Signs make those that share a place cancel out.
        place, is_positive = divmod(xxh3_64_intdigest(feature.encode()) % (2 * WIDTH), 2)
        vector[place] += weight if is_positive else -weight
    return vector / (np.linalg.norm(vector) or 1)
