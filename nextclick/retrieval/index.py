"""Approximate search for large catalogues on a CPU. Scoring reorders what it finds."""

from collections.abc import Callable
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from model_store.arrays import Array, Items
from model_store.manifest import IndexSettings
from model_store.tables import Tables
from nextclick.retrieval.allowed import Allowed
from nextclick.retrieval.exact import ExactSearch, each_once

INDEX_FILE = "index/clustered.faiss"
CODE_BITS = 4
ALWAYS_EXACT = 2048
CLUSTERED_COST = 4
"""Reading an item's code in a cluster costs as much as this many in a plain scan."""
SURPLUS = 4
"""A scan fetches this many times the count, for the vectors to choose from."""
WALKED_FROM = 16


class IndexSearch:
    """Visits the clusters nearest to the query, or scans the codes of all allowed items."""

    def __init__(
        self, version: Path, tables: Tables, settings: IndexSettings, exact: ExactSearch
    ) -> None:
        self._clustered = faiss.read_index(str(version / INDEX_FILE))
        self._tables, self._exact, self.settings = tables, exact, settings
        self.clusters = self._clustered.nlist

    def search(self, queries: Array, near: Items, allowed: Allowed, count: int) -> Items:
        if len(allowed) <= ALWAYS_EXACT:
            return self._exact.search(queries, near, allowed, count)
        faiss.omp_set_num_threads(1)  # Per calling thread; workers, not threads, use the cores.
        found = allowed.as_form(self._plan)(queries, near, allowed, count)
        if (short := found[:, -1] <= 0).any():
            found[short] = self._exact.search(queries[short], near[short], allowed, count)
        return found

    def _plan(self, items: Items) -> Callable[[Array, Items, Allowed, int], Items]:
        """Visit only clusters with allowed items, and enough to meet as many as with no filter."""
        indexed, cluster_of = self._clustered.ntotal, self._tables.clusters
        occupied = np.flatnonzero(np.bincount(cluster_of[items]))
        thinning = (indexed / self.clusters) / (len(items) / len(occupied))
        probes = min(ceil(self.settings.probes * max(thinning, 1)), len(occupied))
        if len(items) < CLUSTERED_COST * probes * indexed / self.clusters:
            return partial(self._scan, self._packed_codes(items))
        if len(items) == indexed:
            return partial(self._visit, faiss.SearchParametersIVF(nprobe=self.settings.probes))
        filtered = faiss.SearchParametersIVF(
            nprobe=probes,
            sel=_selector(items, len(cluster_of)),
            quantizer_params=faiss.SearchParameters(sel=_selector(occupied, self.clusters)),
        )
        return partial(self._visit, filtered)

    def _packed_codes(self, items: Items) -> Any:
        codebook = self._tables.codebook  # [parts, 16, dimensions in a part]
        flat = faiss.IndexPQ(
            self._clustered.d, len(codebook), CODE_BITS, faiss.METRIC_INNER_PRODUCT
        )
        faiss.copy_array_to_vector(codebook.ravel(), flat.pq.centroids)
        flat.is_trained = True
        flat.add_sa_codes(self._tables.codes.take(items, axis=0))
        return faiss.IndexPQFastScan(flat)

    def _scan(self, codes: Any, queries: Array, near: Items, allowed: Allowed, count: int) -> Items:
        places = codes.search(queries, min(count * SURPLUS, len(allowed)))[1]
        return self._best(queries, allowed.items[places], count)

    def _visit(
        self, parameters: Any, queries: Array, near: Items, allowed: Allowed, count: int
    ) -> Items:
        found: Items = self._clustered.search(queries, count, params=parameters)[1].astype(np.int32)
        if not self.settings.walks:
            return found
        # A rare item falls into a cluster almost at random, but shares sessions with its like.
        found = self._best(queries, np.hstack([found.clip(0), near]), count)
        around = self._tables.neighbours.take(found[:, :WALKED_FROM], 0).reshape(len(found), -1)
        return self._best(queries, np.hstack([found, allowed.keep(around)]), count)

    def _best(self, queries: Array, items: Items, count: int) -> Items:
        """By their vectors, best first, and each once."""
        items = each_once(items)
        scores = (self._exact.vectors.take(items, axis=0) @ queries[:, :, None]).squeeze(2)
        scores[items == 0] = -np.inf
        return np.take_along_axis(items, np.argsort(-scores)[:, :count], 1)


def _selector(members: Array, total: int) -> Any:
    marked = np.zeros(total, bool)
    marked[members] = True
    return faiss.IDSelectorBitmap(np.packbits(marked, bitorder="little"))
