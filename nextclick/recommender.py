"""The engine's public face. Evaluation, the command line, Python and HTTP all score through it."""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from model_store import Manifest, ModelStore
from nextclick.attention import attended_words
from nextclick.catalogue import Catalogue
from nextclick.filters import Filters
from nextclick.probes import replay_probes
from nextclick.query import (
    Device,
    ExcludeSeen,
    Query,
    QueryError,
    Recommendations,
    Source,
    StageSeconds,
)
from nextclick.ranker import Job, Ranker
from nextclick.runtime import NamedDevice, Runtime, start_on
from nextclick.tables import read_tables

SCORE_DIGITS = 5


class Recommender:
    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        device: NamedDevice = "cpu",
        threads: int = 1,
        exact: bool = False,
    ) -> None:
        """Open a version's files unchecked, as training does with its drafts. Use `load`."""
        self.folder, self.manifest = folder, manifest
        self.tables = read_tables(folder)
        self.catalogue = Catalogue(self.tables)
        self.filters = Filters(self.catalogue, self.tables["readable"])
        runtime = Runtime(self.tables, device, threads)
        self.device = runtime.device
        self.ranker = Ranker(folder, manifest, self.tables, runtime, exact)

    @classmethod
    def load(
        cls,
        store: str | Path | ModelStore = "models",
        version: str | None = None,
        *,
        device: Device = "auto",
        threads: int = 1,
        exact: bool = False,
    ) -> Self:
        """Verify, open, check and warm a version, by default the live one.

        `exact` searches the whole catalogue even if the version has an index.
        """
        opened = (store if isinstance(store, ModelStore) else ModelStore(store)).open(version)

        def start(device: NamedDevice) -> Any:
            recommender = cls(opened.path, opened.manifest, device, threads, exact)
            replay_probes(opened, recommender.ranker, device)
            recommender.ranker.warm_up(recommender.filters.resolve(Query([])))
            recommender.popular(Query([]))
            return recommender

        loaded: Self = start_on(device, start)
        return loaded

    @property
    def can_explain(self) -> bool:
        return self.ranker.encoder is not None and "attention" in self.ranker.encoder.outputs

    def recommend(
        self,
        clicks: Sequence[str | int],
        k: int = 20,
        *,
        exclude_seen: ExcludeSeen = "last",
        exclude: Sequence[str | int] = (),
        categories: Sequence[str] = (),
        candidates: Sequence[str | int] | None = None,
        explain: bool = False,
    ) -> Recommendations:
        """The k items most likely to be clicked next, after `clicks`, oldest first."""
        query = Query(
            _texts(clicks),
            k,
            exclude_seen,
            _texts(exclude),
            _texts(categories),
            None if candidates is None else _texts(candidates),
            explain,
        )
        return self.recommend_batch([query])[0]

    def similar(self, item_id: str | int, k: int = 20, **filters: Any) -> Recommendations:
        """What visitors want after seeing this one item; takes the filters of `recommend`."""
        return self.recommend([item_id], k, **filters)

    def recommend_batch(
        self, queries: Sequence[Query], seconds: StageSeconds | None = None
    ) -> list[Recommendations]:
        """Many lists for little more than the price of one. Each is as it would be alone."""
        indices = self.catalogue.ids.indices(chain.from_iterable(q.clicks for q in queries))
        remaining = iter((indices * self.tables["readable"][indices]).tolist())
        sessions = [list(filter(None, islice(remaining, len(query.clicks)))) for query in queries]
        modelled = [number for number, session in enumerate(sessions) if session]
        excluded = [set(query.excluded()) for query in queries]
        jobs = [
            Job(
                sessions[number][-self.manifest.max_clicks :],
                self.filters.resolve(queries[number]),
                queries[number].k + len(excluded[number]),
                rank_all=queries[number].candidates is not None,
            )
            for number in modelled
        ]
        lists: dict[int, Recommendations] = {}
        for held, items, scores in self.ranker.rank(jobs, seconds or StageSeconds()):
            names, width = self.catalogue.ids.names(items.ravel()), items.shape[1]
            rounded = scores.astype(np.float64).round(SCORE_DIGITS).tolist()
            for row, job in enumerate(held):
                number, found = modelled[job], names[row * width : (row + 1) * width]
                k = queries[number].k
                lists[number] = self._cut(found, rounded[row], k, excluded[number], "model")

        for number, (query, session) in enumerate(zip(queries, sessions, strict=True)):
            if not session:
                lists[number] = self.popular(query)
            if query.explain:
                lists[number].attention = self._explain(session)
        return [lists[number] for number in range(len(queries))]

    def popular(self, query: Query) -> Recommendations:
        """The fallback list, under the query's filters; scores are shares of recent clicks."""
        excluded, popular = set(query.excluded()), self.ranker.popular
        allowed, count = self.filters.resolve(query), query.k + len(excluded)
        items = allowed.filled(popular.top(allowed, count), count)
        names, scores = self.catalogue.ids.names(items), popular.popularity[items].tolist()
        return self._cut(names, scores, query.k, excluded, "popular")

    def set_availability(self, overrides: Mapping[str, bool]) -> None:
        """Mark items sold out or back in stock, overriding the catalogue and earlier calls."""
        self.filters.set_availability(overrides)

    def ignoring_stock(self) -> Self:
        """For replaying the past, when what is sold out today could still be clicked."""
        twin = copy(self)
        twin.filters = Filters(self.catalogue, self.tables["readable"], ignore_stock=True)
        return twin

    def _cut(
        self, names: list[str], scores: list[float], k: int, excluded: set[str], source: Source
    ) -> Recommendations:
        for unwanted in excluded.intersection(names):
            place = names.index(unwanted)
            del names[place], scores[place]
        if "" in names:
            k = min(k, names.index(""))
        return Recommendations(names[:k], scores[:k], source, self.manifest.version)

    def _explain(self, session: list[int]) -> dict[str, list[tuple[str, float]]]:
        if self.ranker.encoder is None or not self.can_explain:
            raise QueryError(f"explain needs a corgi model; this version is {self.manifest.model}")
        latest = session[-self.manifest.max_clicks :]
        return attended_words(latest, self.ranker.encoder, self.tables, self.catalogue)


def _texts(values: Sequence[str | int]) -> Sequence[str]:
    """A bare string is left for `Query` to refuse."""
    return values if isinstance(values, str) else [str(value) for value in values]
