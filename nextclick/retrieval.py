"""Find the allowed items that are worth ranking for each session."""

from typing import Protocol

import numpy as np

from nextclick.filters import Allowed
from nextclick.runtime import Graph, Value
from nextclick.tables import Items, Table

BARRED = -1e9


class Retriever(Protocol):
    def search(
        self, queries: Table | Value, near: Items, allowed: Allowed, count: int
    ) -> Items | Value:
        """[B, count], of more than `count` allowed items. `near` are allowed ones to start from."""


class ExactSearch:
    """The product of the query with every allowed item's vector, on the model's device."""

    def __init__(self, graph: Graph, vectors: Table) -> None:
        self._graph, self.vectors = graph, vectors

    def search(
        self, queries: Table | Value, near: Items, allowed: Allowed, count: int
    ) -> Items | Value:
        feeds = {"query": queries, "count": np.array([count])}
        if self._graph.device != "cpu":
            return self._graph.run(feeds | {"bias": allowed.as_form(self._bias)})["retrieved"]
        if len(allowed) > len(self.vectors) // 4:
            feeds["bias"] = allowed.as_form(self._bias)
            return self._graph.run(feeds, download=True)["retrieved"]
        feeds["vectors"] = self.vectors.take(allowed.items, axis=0)
        feeds["bias"] = np.zeros(1, np.float32)
        return allowed.items[self._graph.run(feeds, download=True)["retrieved"]]

    def _bias(self, items: Items) -> Value:
        bias = np.full(len(self.vectors), BARRED, np.float32)
        bias[items] = 0
        return self._graph.upload(bias)


class MostPopular:
    """The fallback list, and all the retrieval that a model without vectors needs."""

    DEPTH = 512

    def __init__(self, popularity: Table) -> None:
        self.popularity = popularity

    def top(self, allowed: Allowed, count: int) -> Items:
        if count > self.DEPTH:
            return self._best(allowed.items, count)
        return allowed.as_form(self._best)[:count]

    def search(self, queries: Table, near: Items, allowed: Allowed, count: int) -> Items:
        return np.tile(self.top(allowed, count), (len(queries), 1))

    def _best(self, items: Items, count: int = DEPTH) -> Items:
        popularity = self.popularity[items]
        if len(items) > count:
            items = items[popularity >= np.partition(popularity, -count)[-count]]
        return items[np.argsort(-self.popularity[items], kind="stable")[:count]]
