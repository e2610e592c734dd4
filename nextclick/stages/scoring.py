"""Stage 2: a score for each candidate, which depends only on the session and the item."""

from pathlib import Path

import numpy as np

from model_store.arrays import Array, Items
from model_store.tables import Tables
from nextclick.histories import ModelInputs
from nextclick.runtime import ENCODE_GRAPH, RANK_GRAPH, Runtime
from nextclick.stages.values import Batch, Candidates, ItemList, State

SCORE_DIGITS = 5


class Scoring:
    def __init__(self, version: Path, tables: Tables, runtime: Runtime) -> None:
        self._popularity = tables.popularity
        self.ranker = runtime.open(version / RANK_GRAPH)
        self.encoder = runtime.open(version / ENCODE_GRAPH) if tables.has("network") else None

    def encode(self, inputs: ModelInputs[Array]) -> State:
        """The half of the model that needs no candidates. Its "query" is what retrieves them."""
        feeds = inputs._asdict()
        return feeds | (self.encoder.run(feeds) if self.encoder else {"query": inputs.clicks})

    def by_model(self, batch: Batch, state: State, candidates: Candidates) -> list[ItemList]:
        depth = min(max(request.depth for request in batch.requests), batch.width)
        feeds = state | candidates._asdict() | {"count": np.array([depth])}
        ranked = self.ranker.run(feeds, download=True)
        rounded = ranked["scores"].astype(np.float64).round(SCORE_DIGITS).tolist()
        lists = []
        for _, items, scores in zip(batch.rows, ranked["items"].tolist(), rounded, strict=False):
            if not items[-1]:  # There were too few candidates, and padding ranks last.
                del scores[items.index(0) :], items[items.index(0) :]
            lists.append(ItemList(items, scores, "model"))
        return lists

    def by_popularity(self, items: Items) -> ItemList:
        """A score is then the item's share of the recent clicks."""
        return ItemList(items.tolist(), self._popularity[items].tolist(), "popular")
