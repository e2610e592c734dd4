"""What a version knows about its items. It can grow without the network being trained again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from model_store import Version
from nextclick.catalogue import Catalogue, Product
from nextclick.tables import Table, read_tables, resized
from training.counting.clock import Clock
from training.counting.counts import KINDS, Counts, count
from training.counting.global_graph import GlobalGraph, count_global_graph
from training.items.vectors import Learnt, item_vectors
from training.sessions import Sessions
from training.text.tables import ITEM_TABLES, OTHER_TABLES

SUGGESTED_COVISITS = 12
NEW_ITEM_SHARE = 0.1
"""Items that nobody has clicked are together taken to be, at most, this share of the demand."""
NOTHING_KNOWN = -30.0


@dataclass(frozen=True)
class Knowledge:
    item_ids: Sequence[str]
    products: Mapping[str, Product]
    clock: Clock
    counts: Counts
    graph: GlobalGraph
    learnt: Learnt | None = None
    """None for the counting baselines."""
    text: Mapping[str, Table] = field(default_factory=dict)

    @classmethod
    def counted(
        cls,
        log: Sessions,
        products: Mapping[str, Product],
        learnt: Learnt | None,
        text: Mapping[str, Table],
    ) -> Self:
        clock = Clock.of(log)
        counts, graph = count(log, clock.ages(log)), count_global_graph(log)
        text = resized_text(text, len(log.item_ids))
        return cls(log.item_ids, products, clock, counts, graph, learnt, text)

    @classmethod
    def read(cls, version: Version) -> Self:
        tables = read_tables(version.path)
        catalogue = Catalogue(tables)
        counts = Counts(*(tables[name] for name in Counts._fields))
        by_kind = counts.covisit_counts.reshape(len(counts.covisits), len(KINDS), -1)
        learnt = None
        if "trained_clicks" in tables:
            learnt = Learnt(tables["trained_weights"], tables["trained_clicks"])
        return cls(
            catalogue.item_ids(),
            {product.item_id: product for product in catalogue.products()},
            Clock(
                **{"sessions": version.manifest.data.sessions} | version.manifest.settings["clock"]
            ),
            counts._replace(covisit_counts=by_kind),
            GlobalGraph(*(tables[name] for name in GlobalGraph._fields)),
            learnt,
            {name: tables[name] for name in (*ITEM_TABLES, *OTHER_TABLES) if name in tables},
        )

    def grown(self, item_ids: Sequence[str]) -> Self:
        """With empty rows for the ids that follow those it has."""
        size = len(item_ids)
        return replace(
            self,
            item_ids=item_ids,
            counts=Counts(*(resized(table, size) for table in self.counts)),
            graph=GlobalGraph(*(resized(table, size) for table in self.graph)),
            learnt=self.learnt and Learnt(*(resized(table, size) for table in self.learnt)),
            text=resized_text(self.text, size),
        )

    def after(self, log: Sessions, fresh: NDArray[np.bool_] | None = None) -> Self:
        """With more clicks counted: all of the log's, or its `fresh` ones."""
        known = self.grown(log.item_ids)
        clock, elapsed = self.clock.after(log)
        counts = count(log, clock.ages(log), known.counts.aged(elapsed), fresh)
        graph = count_global_graph(log, known.graph, fresh)
        return replace(known, clock=clock, counts=counts, graph=graph)

    @property
    def clicked(self) -> NDArray[np.bool_]:
        clicked: NDArray[np.bool_] = self.counts.click_counts[:, 0] > 0
        return clicked

    def tables(self) -> dict[str, Table]:
        counts = self.counts
        tables = {
            **Catalogue.pack(self.item_ids, self.products),
            **counts._asdict(),
            **self.graph._asdict(),
            **self.text,
            "covisit_counts": counts.covisit_counts.reshape(len(self.item_ids), -1),
            "popularity": counts.popularity(),
            "readable": self.clicked,
        }
        return tables | (self._network_tables(self.learnt) if self.learnt else {})

    def _network_tables(self, learnt: Learnt) -> dict[str, Table]:
        vectors = item_vectors(learnt, self.graph, self.text)
        readable, untrained = np.asarray(vectors.any(1)), learnt.clicks == 0
        new = readable & untrained & ~self.clicked
        crowding = max(new.sum() / (NEW_ITEM_SHARE * readable.sum()), 1)
        priors = np.where(readable, -np.log(crowding) * new, NOTHING_KNOWN)
        suggestions = [self.counts.covisits[:, :SUGGESTED_COVISITS]]
        if self.text:
            suggestions.append(self.text["text_neighbours"])
        return {
            "vectors": vectors,
            "readable": readable,
            "priors": priors.astype(np.float32)[:, None],
            "suggestions": np.hstack(suggestions),
            "item_features": np.column_stack([self.counts.log_popularity(), untrained]),
            "trained_clicks": learnt.clicks,
            "trained_weights": learnt.weights,
        }


def resized_text(text: Mapping[str, Table], size: int) -> dict[str, Table]:
    return {name: resized(t, size) if name in ITEM_TABLES else t for name, t in text.items()}
