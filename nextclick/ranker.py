"""Encode, retrieve and rank, in item indices."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from model_store import Manifest
from nextclick.batching import (
    DEVICE_BATCHES,
    DEVICE_LENGTHS,
    bucket,
    each_once,
    pad,
    split_by_length,
)
from nextclick.filters import Allowed
from nextclick.index_process import IndexProcess
from nextclick.query import StageSeconds
from nextclick.retrieval import ExactSearch, MostPopular, Retriever
from nextclick.runtime import Runtime, Value
from nextclick.tables import Items, Table

ENCODE_GRAPH, SEARCH_GRAPH, RANK_GRAPH = "encode.onnx", "search.onnx", "rank.onnx"

RETRIEVED = 96
"""Candidates are retrieved in multiples of this."""
HEADROOM = 56
"""At least this many beyond those asked for, since ranking reorders them."""
SUGGESTING_CLICKS = 2
"""The graph neighbours of this many of the latest clicks join the candidates."""
COVISITED_CLICKS = 6
"""Co-visits are read from this many of the latest clicks; the cost grows with it."""


@dataclass(slots=True)
class Job:
    clicks: list[int]
    """At least one, and no more than the model's cap."""
    allowed: Allowed
    count: int
    rank_all: bool = False
    """Skip retrieval, however many items are allowed."""

    def plan(self) -> tuple[int, bool]:
        """How many candidates to take from the allowed items, and whether that is all of them."""
        wanted = len(self.allowed) if self.rank_all else self.count + HEADROOM
        width = max(-(-wanted // RETRIEVED), 1) * RETRIEVED
        return width, len(self.allowed) <= width


class Ranker:
    def __init__(
        self,
        version: Path,
        manifest: Manifest,
        tables: Mapping[str, Table],
        runtime: Runtime,
        exact: bool,
    ) -> None:
        self._on_gpu = runtime.device != "cpu"
        self._lengths = (*DEVICE_LENGTHS, manifest.max_clicks)
        self._suggestions, self._suggesting = tables["covisits"], COVISITED_CLICKS
        self.popular = MostPopular(tables["popularity"])
        self.retriever: Retriever = self.popular
        self.encoder = None
        self.graphs = [runtime.open(version / RANK_GRAPH)]
        if (version / ENCODE_GRAPH).exists():
            self._suggestions, self._suggesting = tables["suggestions"], SUGGESTING_CLICKS
            self.encoder = runtime.open(version / ENCODE_GRAPH)
            self.graphs += [self.encoder, runtime.open(version / SEARCH_GRAPH)]
            self.retriever = search = ExactSearch(self.graphs[-1], tables["vectors"])
            if manifest.index and not self._on_gpu and not exact:
                self.retriever = _open_index(version, manifest.index, search, tables["neighbours"])

    def warm_up(self, allowed: Allowed) -> None:
        """With the usual request: 20 items, and one more in place of the current one."""
        for size in DEVICE_BATCHES if self._on_gpu else (1,):
            for length in self._lengths:
                list(self.rank([Job([1] * length, allowed, 21)] * size, StageSeconds()))

    def rank(
        self, jobs: Sequence[Job], seconds: StageSeconds
    ) -> Iterator[tuple[list[int], Items, Table]]:
        """For each run: which jobs it held, and their items and scores, best first; 0 pads."""
        alike = defaultdict(list)
        for number in sorted(range(len(jobs)), key=lambda number: len(jobs[number].clicks)):
            job = jobs[number]
            width, everything = job.plan()
            # A GPU searches one allowed set a run, so that queries need not visit the host.
            searched = id(job.allowed) if self._on_gpu and not everything else None
            alike[width, everything, searched].append(number)
        for (width, _, _), numbers in alike.items():
            lengths = [len(jobs[number].clicks) for number in numbers]
            for part in split_by_length(lengths, whole=self._on_gpu):
                run = [jobs[number] for number in numbers[part]]
                items, scores = self._run(run, width, seconds)
                yield numbers[part], items[: len(run)], scores[: len(run)]

    def _run(self, jobs: list[Job], width: int, seconds: StageSeconds) -> tuple[Items, Table]:
        started = perf_counter()
        rows, length = len(jobs), max(len(jobs[-1].clicks), 2)
        if self._on_gpu:
            rows, length = bucket(rows, DEVICE_BATCHES), bucket(length, self._lengths)
        feeds: dict[str, Any] = {"clicks": pad([job.clicks for job in jobs], rows, length)}
        if self.encoder:
            feeds |= self.encoder.run(feeds)
        encoded = perf_counter()
        allowed_by_row = [job.allowed for job in jobs]
        feeds["retrieved"], feeds["extras"] = self.candidates(allowed_by_row, feeds, width)
        retrieved = perf_counter()
        feeds["count"] = np.array([min(max(job.count for job in jobs), width)])
        ranked = self.graphs[0].run(feeds, download=True)
        seconds.retrieval += retrieved - encoded
        seconds.model += perf_counter() - retrieved + encoded - started
        return ranked["items"], ranked["scores"]

    def candidates(
        self, allowed_by_row: Sequence[Allowed], feeds: Mapping[str, Any], width: int = RETRIEVED
    ) -> tuple[Items | Value, Items]:
        """For "clicks" and their "query": the items retrieved, and those that always join them.

        Those are the session's own items and their graph neighbours, each once.
        """
        clicks = feeds["clicks"]
        if all(len(allowed) <= width for allowed in allowed_by_row):
            rows = [allowed.filled(allowed.items, width).tolist() for allowed in allowed_by_row]
            return pad(rows, len(clicks), width), np.zeros((len(clicks), 2), np.int32)
        suggested = self._suggestions.take(clicks[:, -self._suggesting :], axis=0)
        extras = np.concatenate([clicks, suggested.reshape(len(clicks), -1)], axis=1)
        queries = clicks if self.encoder is None else feeds["query"]
        rows_of = defaultdict(list)
        for row, allowed in enumerate(allowed_by_row):
            rows_of[allowed].append(row)
        if len(rows_of) == 1:  # Always so on a GPU.
            extras = allowed.keep(extras)
            retrieved = self.retriever.search(queries, extras, allowed, width)
        else:
            retrieved = np.empty((len(clicks), width), np.int32)
            for allowed, rows in rows_of.items():
                extras[rows] = near = allowed.keep(extras[rows])
                retrieved[rows] = self.retriever.search(queries[rows], near, allowed, width)
        extras = each_once(extras)
        if self._on_gpu:
            return retrieved, extras
        extras.sort()  # Columns of nothing but padding can then go.
        return retrieved, extras[:, -max(int(extras.any(0).sum()), 2) :].copy()


def _open_index(
    version: Path, tuned: Mapping[str, Any], exact: ExactSearch, neighbours: Items
) -> Retriever:
    if "torch" in sys.modules:
        return IndexProcess(version / SEARCH_GRAPH, tuned)
    from nextclick.index import IndexSearch  # This imports faiss.

    return IndexSearch(version, tuned, exact, neighbours)
