"""How alike items are, for diversity: by the phrases of their titles, or else by their vectors."""

import re
from itertools import pairwise
from math import hypot

import numpy as np
from xxhash import xxh3_64_intdigest

from model_store.arrays import Array, Items, unit_rows
from model_store.tables import Tables
from nextclick.catalogue.item_columns import ItemColumns
from nextclick.catalogue.stand_ins import StandIns

WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")
"""Chinese and Japanese put no spaces between words, so each of their characters counts as one."""
WORD_WEIGHT = 0.4
"""Of a word, against a pair of neighbouring words."""
CACHED_TITLES = 8192
PHRASE = np.dtype([("hash", np.uint64), ("weight", np.float32)])


class Likeness:
    def __init__(self, tables: Tables, columns: ItemColumns, stand_ins: StandIns) -> None:
        self._tables, self._columns, self._stand_ins = tables, columns, stand_ins
        self._by_title: dict[int, bytes] = {}

    def vectors(self, items: Items) -> Array:
        """A row for each item, whose products with one another are cosines."""
        if self._columns.text_column("title"):
            titles = self._columns.array("title")[items].tolist()
            return _shared_phrases(list(map(self._of_title, titles, items.tolist(), strict=True)))
        if self._tables.has("network"):
            return unit_rows(self._tables.vectors[self._stand_ins.read_as[items]])
        return np.zeros((len(items), 1), np.float32)

    def _of_title(self, code: int, item: int) -> bytes:
        if (phrases := self._by_title.get(code)) is None:
            if len(self._by_title) >= CACHED_TITLES:
                self._by_title = {}
            phrases = self._by_title[code] = _phrases(self._columns.value("title", item) or "")
        return phrases


def _phrases(title: str) -> bytes:
    """Variants share phrases, as in "lunch bag", while a range's products share single words.

    They are packed as `PHRASE`s, because bytes are much quicker to join than small arrays.
    """
    words = WORD.findall(title.casefold())
    pairs = map(" ".join, pairwise(words))
    weights = dict.fromkeys(words, WORD_WEIGHT) | dict.fromkeys(pairs, 1.0)
    length = hypot(*weights.values())
    hashed = [(xxh3_64_intdigest(it.encode()), weights[it] / length) for it in weights]
    return np.array(hashed, PHRASE).tobytes()


def _shared_phrases(titles: list[bytes]) -> Array:
    """A row for each title, and a column for each phrase that two of them have."""
    phrases = np.frombuffer(b"".join(titles), PHRASE)
    rows = np.repeat(np.arange(len(titles)), [len(it) // PHRASE.itemsize for it in titles])
    _, codes, counts = np.unique(phrases["hash"], return_inverse=True, return_counts=True)
    columns, is_shared = (counts > 1).cumsum() - 1, counts[codes] > 1
    vectors = np.zeros((len(titles), np.count_nonzero(counts > 1)), np.float32)
    vectors[rows[is_shared], columns[codes[is_shared]]] = phrases["weight"][is_shared]
    return vectors
