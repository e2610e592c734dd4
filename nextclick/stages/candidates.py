"""Stage 1: the allowed items that are worth scoring for each session."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from model_store.arrays import Array, Items
from model_store.manifest import IndexSettings
from model_store.tables import Tables
from nextclick.retrieval.allowed import Allowed
from nextclick.retrieval.exact import ExactSearch, MostPopular, Retriever, each_once
from nextclick.retrieval.index_process import IndexProcess
from nextclick.runtime import SEARCH_GRAPH, Runtime, Value
from nextclick.stages.values import Candidates, Request

RETRIEVED = 96
"""Candidates are retrieved in multiples of this."""
HEADROOM = 56
"""At least this many more are retrieved than are needed, since scoring reorders them."""
SUGGESTING_CLICKS = 2
"""The graph neighbours of this many of the latest clicks join a network's candidates."""
COVISITED_CLICKS = 6
"""Co-visits are read from this many of the latest clicks; the cost grows with it."""


def width_for(request: Request) -> int:
    """How many candidates to retrieve. The caller's own candidates are all scored."""
    given = request.options.candidates is not None
    wanted = len(request.eligible.allowed) if given else request.depth + HEADROOM
    return max(-(-wanted // RETRIEVED), 1) * RETRIEVED


class CandidateSources:
    def __init__(
        self, version: Path, tables: Tables, runtime: Runtime, index: IndexSettings | None
    ) -> None:
        self._on_gpu = runtime.device != "cpu"
        self._popular = MostPopular(tables.popularity)
        self._suggestions, self._suggesting = tables.covisits, COVISITED_CLICKS
        self.retriever: Retriever = self._popular
        if not tables.has("network"):
            return
        self._suggestions, self._suggesting = tables.suggestions, SUGGESTING_CLICKS
        self.retriever = exact = ExactSearch(runtime.open(version / SEARCH_GRAPH), tables.vectors)
        if index is None or self._on_gpu:
            return
        if "torch" in sys.modules:
            self.retriever = IndexProcess(version, index)
        else:
            from nextclick.retrieval.index import IndexSearch  # This imports faiss.

            self.retriever = IndexSearch(version, tables, index, exact)

    def popular(self, request: Request) -> Items:
        """For a session of which nothing is known. They come most popular first."""
        return self._popular.top(request.eligible.allowed, request.depth)

    def find(
        self,
        allowed_by_row: Sequence[Allowed],
        clicks: Items,
        queries: Array | Value,
        width: int = RETRIEVED,
    ) -> Candidates:
        """`queries` are the sessions' vectors; a model without them passes any array of rows."""
        if all(len(allowed) <= width for allowed in allowed_by_row):
            everything = np.zeros((len(clicks), width), np.int32)
            for row, allowed in zip(everything, allowed_by_row, strict=False):
                row[: len(allowed)] = allowed.items
            return Candidates(everything, np.zeros((len(clicks), 2), np.int32))
        suggested = self._suggestions.take(clicks[:, -self._suggesting :], axis=0)
        extras = np.concatenate([clicks, suggested.reshape(len(clicks), -1)], axis=1)
        rows_of = defaultdict(list)
        for number, allowed in enumerate(allowed_by_row):
            rows_of[allowed].append(number)
        if len(rows_of) == 1:  # This is always so on a GPU.
            extras = allowed.keep(extras)
            retrieved = self.retriever.search(queries, extras, allowed, width)
        else:
            retrieved = np.empty((len(clicks), width), np.int32)
            for allowed, rows in rows_of.items():
                extras[rows] = near = allowed.keep(extras[rows])
                retrieved[rows] = self.retriever.search(queries[rows], near, allowed, width)
        extras = each_once(extras)
        if self._on_gpu:
            return Candidates(retrieved, extras)
        extras.sort()  # Columns of nothing but padding can then be dropped.
        return Candidates(retrieved, extras[:, -max(int(extras.any(0).sum()), 2) :].copy())
