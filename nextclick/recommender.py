"""The engine's public face. Evaluation, the command line, Python and HTTP all score through it."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import compress
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from model_store import Manifest, ModelStore
from model_store.changes import Change
from model_store.feed import WITHDRAWN
from model_store.tables import read_tables
from nextclick.attention import attended_words
from nextclick.batching import DEVICE_BATCHES, DEVICE_LENGTHS, make_batches
from nextclick.catalogue import Catalogue
from nextclick.catalogue.assortment import Assortment
from nextclick.events import Event
from nextclick.filters import Filters
from nextclick.options import Device, ListOptions, QueryError
from nextclick.query import Query
from nextclick.reference_scores import check_reference_scores
from nextclick.resolver import Resolved, Resolver
from nextclick.results import Recommendations
from nextclick.runtime import NamedDevice, Runtime, start_on
from nextclick.stages.candidates import CandidateSources
from nextclick.stages.page import make_pages
from nextclick.stages.rules import apply_rules, deepen
from nextclick.stages.scoring import Scoring, complete
from nextclick.stages.values import ItemList, Request, StageSeconds


class Recommender:
    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        device: NamedDevice = "cpu",
        threads: int = 1,
        exact: bool = False,
    ) -> None:
        """Open a version's files unchecked and with no catalogue, as training does. Use `load`."""
        self.folder, self.manifest, self.device = folder, manifest, device
        self.tables = tables = read_tables(folder)
        self.item_ids = tables.item_ids
        types = manifest.data.event_types
        folded = None if types is None else frozenset(map(str.casefold, types))
        assortment = Assortment(tables, Catalogue())
        self.resolver = Resolver(assortment, Filters(assortment), manifest.max_clicks, folded)
        runtime = Runtime(tables, device, threads)
        self.sources = CandidateSources(folder, tables, runtime, None if exact else manifest.index)
        self.scoring = Scoring(folder, tables, runtime)

    @classmethod
    def load(
        cls,
        store: str | Path | ModelStore = "models",
        version: str | None = None,
        *,
        device: Device = "auto",
        threads: int = 1,
        exact: bool = False,
        catalogue: Catalogue | None = None,
    ) -> Self:
        """Verify, open, check and warm a version, by default the live one.

        `exact` searches the whole catalogue even if the version has an index. The
        `catalogue` is by default the store's, as it is now.
        """
        store = store if isinstance(store, ModelStore) else ModelStore(store)
        opened = store.open(version)

        def start(device: NamedDevice) -> Any:
            recommender = cls(opened.path, opened.manifest, device, threads, exact)
            check_reference_scores(recommender)
            recommender._warm_up()
            return recommender

        loaded: Self = start_on(device, start)
        loaded.use_catalogue(catalogue or Catalogue.open(store))
        return loaded

    @property
    def catalogue(self) -> Catalogue:
        return self.assortment.catalogue

    @property
    def assortment(self) -> Assortment:
        return self.resolver.assortment

    def use_catalogue(self, catalogue: Catalogue) -> None:
        assortment = Assortment(self.tables, catalogue)
        assortment.update(list(catalogue.changes.items))
        self.use_assortment(assortment)

    def use_assortment(self, assortment: Assortment) -> None:
        self.resolver = replace(self.resolver, assortment=assortment, filters=Filters(assortment))

    def recommend(
        self, clicks: Iterable[Event | str | int], k: int | None = None, **options: Any
    ) -> Recommendations:
        """The items likeliest to be wanted after `clicks`, oldest first. See `ListOptions`."""
        given = options if k is None else options | {"k": k}
        return self.recommend_batch([Query(clicks, **given)])[0]

    def similar(self, item_id: str | int, k: int | None = None, **options: Any) -> Recommendations:
        """What visitors want after seeing this one item."""
        return self.recommend([item_id], k, **options)

    def recommend_batch(
        self, queries: Sequence[Query], seconds: StageSeconds | None = None
    ) -> list[Recommendations]:
        """Many lists for little more than the price of one. Each is as it would be alone."""
        resolved, seconds = self.resolver.resolve(queries), seconds or StageSeconds()
        pages = self.present(resolved, self.score(resolved, range(len(queries)), seconds), seconds)
        for row, query in enumerate(queries):
            if query.options.explain:
                self.check(query.options)
                pages[row].attention = attended_words(self, resolved.histories, row)
        return pages

    def popular(self, query: Query) -> Recommendations:
        """The list for a session of which nothing is known, under the query's filters and rules."""
        requests, histories = self.resolver.resolve([query])
        resolved = Resolved(requests, replace(histories, lengths=0 * histories.lengths))
        return self.present(resolved, self.score(resolved, [0], StageSeconds()), StageSeconds())[0]

    def score(
        self, resolved: Resolved, rows: Sequence[int], seconds: StageSeconds
    ) -> list[ItemList]:
        """Stages 1 and 2: find the candidates of these requests, and score them."""
        lists: dict[int, ItemList] = {}
        for batch in make_batches(resolved, rows, self.device != "cpu", self.manifest.max_clicks):
            started = perf_counter()
            state = self.scoring.encode(batch.inputs)
            encoded = perf_counter()
            allowed = [request.eligible.allowed for request in batch.requests]
            found = self.sources.find(allowed, batch.inputs.clicks, state["query"], batch.width)
            retrieval = perf_counter() - encoded
            lists.update(zip(batch.rows, self.scoring.by_model(batch, state, found), strict=True))
            seconds.retrieval += retrieval
            seconds.model += perf_counter() - started - retrieval
        requests, stand_ins = resolved.requests, self.assortment.stand_ins
        return [
            complete(requests[row], lists.get(row) or self._score_popular(requests[row]), stand_ins)
            for row in rows
        ]

    def present(
        self, resolved: Resolved, scored: list[ItemList], seconds: StageSeconds
    ) -> list[Recommendations]:
        """Stages 3 and 4: apply the rules, score more where they leave too few, cut the pages."""
        requests = resolved.requests
        lists = list(map(apply_rules, requests, scored, strict=True))
        while short := [row for row, it in enumerate(lists) if deepen(requests[row], it)]:
            for row, deeper in zip(short, self.score(resolved, short, seconds), strict=True):
                lists[row] = apply_rules(requests[row], deeper)
        return make_pages(requests, lists, self.assortment, self.manifest.version)

    def check(self, options: ListOptions) -> None:
        """Refuse options that this version cannot follow."""
        if options.explain and not self.tables.has("tokens"):
            raise QueryError(f"explain needs a corgi model; this version is {self.manifest.model}")

    def set_availability(self, overrides: Mapping[str, bool]) -> None:
        """Mark items sold out or back in stock, overriding the catalogue and earlier calls."""
        catalogue, known = self.catalogue, self.assortment.indices(list(overrides))
        item_ids = list(compress(overrides, known))
        catalogue.changes.apply(
            Change("item", item_id, name, value, catalogue.feed.stamp)
            for item_id in item_ids
            for name, value in (("available", bool(overrides[item_id])), (WITHDRAWN, False))
        )
        self.assortment.update(item_ids)
        self.resolver.filters.forget()

    def for_replay(self) -> Self:
        """For a log of the past, whose reader has chosen the event types that count.

        What is sold out today could still be clicked then, so stock is ignored.
        """
        twin, assortment = copy(self), self.assortment.for_replay()
        twin.resolver = Resolver(assortment, Filters(assortment), self.manifest.max_clicks, None)
        return twin

    def _score_popular(self, request: Request) -> ItemList:
        return self.scoring.by_popularity(self.sources.popular(request))

    def _warm_up(self) -> None:
        click = self.item_ids.names([int(self.tables.has_vector.argmax())])
        for size in (1,) if self.device == "cpu" else DEVICE_BATCHES:
            for length in (0, *DEVICE_LENGTHS, self.manifest.max_clicks):
                self.recommend_batch([Query(click * length)] * size)
