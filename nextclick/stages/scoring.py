"""Stage 2: a score for each candidate, which depends only on the session and the item."""

from math import exp
from pathlib import Path

import numpy as np

from model_store.arrays import Array, Items
from model_store.tables import Tables
from nextclick.catalogue.stand_ins import StandIns
from nextclick.histories import ModelInputs
from nextclick.results import Source
from nextclick.runtime import ENCODE_GRAPH, RANK_GRAPH, Runtime
from nextclick.stages.values import Batch, Candidates, ItemList, Request, State

SCORE_DIGITS = 5
UNKNOWN = {"model": -30.0, "popular": 0.0}
"""The score of an item of which nothing is known."""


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


def complete(request: Request, scored: ItemList, stand_ins: StandIns) -> ItemList:
    """From the items that were scored to those that are listed: followers, and then reserves."""
    eligible, items, scores, source = request.eligible, scored.items, scored.scores, scored.source
    is_cut = len(items) < len(eligible.allowed)
    if stand_ins.has_followers and any(followed := stand_ins.is_followed.take(items).tolist()):
        pairs = []
        for leader, score, is_followed in zip(items, scores, followed, strict=True):
            sharing = eligible.sharing_score_of(leader) if is_followed else [(leader, 0.0)]
            pairs += [(it, shifted(score, -less, source)) for it, less in sharing[: request.depth]]
        pairs.sort(key=lambda pair: -pair[1])
        items, scores = [item for item, _ in pairs], [score for _, score in pairs]
    if not is_cut and len(eligible.reserves):
        reserves = eligible.reserves[: request.depth].tolist()
        items, scores = items + reserves, scores + [UNKNOWN[source]] * len(reserves)
        is_cut = len(reserves) < len(eligible.reserves)
    return ItemList(items, scores, source, is_cut)


def shifted(score: float, log_odds: float, source: Source) -> float:
    """A model's score is a logarithm of odds, and a popular item's is a share."""
    if not log_odds:
        return score
    return round(score + log_odds, SCORE_DIGITS) if source == "model" else score * exp(log_odds)
