"""Approximate search for large catalogues on a CPU. The ranking graph rescores what it finds."""

from collections.abc import Mapping
from math import ceil
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from nextclick.filters import Allowed
from nextclick.retrieval import ExactSearch
from nextclick.tables import Items, Table

INDEX_FILE = "index.faiss"
CLUSTERS_FILE = "clusters.npy"
ALWAYS_EXACT = 2048
CODES_PER_VECTOR = 10
"""Fetching and scoring one item's vector costs as much as filtering this many codes."""


class IndexSearch:
    def __init__(self, version: Path, tuned: Mapping[str, Any], exact: ExactSearch) -> None:
        self._index = faiss.read_index(str(version / INDEX_FILE))
        self._cluster_of = np.load(version / CLUSTERS_FILE, mmap_mode="r")
        self._exact = exact
        self.clusters = self._index.nlist
        self.probes = tuned["probes"]
        """How many clusters an unfiltered search visits."""
        self.surplus = tuned["surplus"]
        """How many times the count is fetched by the codes, for the vectors to choose from."""

    def search(self, queries: Table, allowed: Allowed, count: int) -> Items:
        parameters = allowed.as_form(self._parameters) if len(allowed) > ALWAYS_EXACT else None
        if parameters is None:
            return self._exact.search(queries, allowed, count)
        faiss.omp_set_num_threads(1)  # Per calling thread; workers, not threads, use the cores.
        wanted = min(count * self.surplus, len(allowed))
        found: Items = self._index.search(queries, wanted, params=parameters)[1].astype(np.int32)
        short = found[:, count - 1] < 0
        if wanted > count:
            scores = (self._exact.vectors.take(found, axis=0) @ queries[:, :, None]).squeeze(2)
            scores[found < 0] = -np.inf
            found = np.take_along_axis(found, np.argsort(-scores)[:, :count], 1)
        if short.any():
            found[short] = self._exact.search(queries[short], allowed, count)
        return found

    def _parameters(self, items: Items) -> Any:
        """Visit only clusters with allowed items, and enough to meet as many as with no filter.

        None if scoring the allowed items exactly is cheaper.
        """
        total, clusters = len(self._cluster_of), self.clusters
        if len(items) == self._index.ntotal:
            return faiss.SearchParametersIVF(nprobe=self.probes)
        occupied = np.flatnonzero(np.bincount(self._cluster_of[items]))
        thinning = (self._index.ntotal / clusters) / (len(items) / len(occupied))
        probes = min(ceil(self.probes * max(thinning, 1)), len(occupied))
        if len(items) * CODES_PER_VECTOR < probes * self._index.ntotal / clusters:
            return None
        return faiss.SearchParametersIVF(
            nprobe=probes,
            sel=_selector(items, total),
            quantizer_params=faiss.SearchParameters(sel=_selector(occupied, clusters)),
        )


def _selector(members: Table, total: int) -> Any:
    marked = np.zeros(total, bool)
    marked[members] = True
    return faiss.IDSelectorBitmap(np.packbits(marked, bitorder="little"))
