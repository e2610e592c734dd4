"""Retrieval that looks at every allowed item: by its vector, or by its popularity."""

from typing import Protocol

import numpy as np

from model_store.arrays import Array, Items
from nextclick.retrieval.allowed import Allowed
from nextclick.runtime import Graph, Value

BARRED = -1e9


class Retriever(Protocol):
    def search(
        self, queries: Array | Value, near: Items, allowed: Allowed, count: int
    ) -> Items | Value:
        """[B, count]. More than `count` items are allowed, and `near` are some to start from."""


def each_once(items: Items) -> Items:
    """Each row sorted, with 0 in place of its repeats."""
    items = np.sort(items)
    items[:, 1:] *= items[:, 1:] != items[:, :-1]
    return items


class ExactSearch:
    """The product of the query with every allowed item's vector, on the model's device."""

    def __init__(self, graph: Graph, vectors: Array) -> None:
        self.graph, self.vectors = graph, vectors

    def search(
        self,
        queries: Array | Value,
        near: Items,
        allowed: Allowed,
        count: int,
        download: bool = False,
    ) -> Items | Value:
        feeds = {"query": queries, "count": np.array([count])}
        if self.graph.device != "cpu":
            return self.graph.run(feeds | {"bias": allowed.as_form(self._bias)}, download)[
                "retrieved"
            ]
        if len(allowed) > len(self.vectors) // 4:
            feeds["bias"] = allowed.as_form(self._bias)
            return self.graph.run(feeds, download=True)["retrieved"]
        feeds["vectors"] = self.vectors.take(allowed.items, axis=0)
        feeds["bias"] = np.zeros(1, np.float32)
        return allowed.items[self.graph.run(feeds, download=True)["retrieved"]]

    def _bias(self, items: Items) -> Value:
        bias = np.full(len(self.vectors), BARRED, np.float32)
        bias[items] = 0
        return self.graph.upload(bias)


class MostPopular:
    """The fallback list, and all the retrieval that a model without vectors needs."""

    DEPTH = 512

    def __init__(self, popularity: Array) -> None:
        self.popularity = popularity

    def top(self, allowed: Allowed, count: int) -> Items:
        if count > self.DEPTH:
            return self._best(allowed.items, count)
        return allowed.as_form(self._best)[:count]

    def search(self, queries: Array, near: Items, allowed: Allowed, count: int) -> Items:
        return np.tile(self.top(allowed, count), (len(queries), 1))

    def _best(self, items: Items, count: int = DEPTH) -> Items:
        popularity = self.popularity[items]
        if len(items) > count:
            items = items[popularity >= np.partition(popularity, -count)[-count]]
        return self.in_order(items)[:count]

    def in_order(self, items: Items) -> Items:
        return items[np.argsort(-self.popularity[items], kind="stable")]
