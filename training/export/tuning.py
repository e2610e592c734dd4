"""The cheapest search of the index that gives nearly the lists of an exact one."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from model_store import Manifest
from nextclick import Query, Recommender
from training.export.clustering import build_index
from training.own_process import in_own_process

EXACT_UP_TO = 8000
"""Below this many items an exact search is as quick."""
WANTED_RECALL = 0.994


def tuned_index(version: Path, manifest: Manifest, queries: Sequence[Query]) -> dict[str, Any]:
    """Build it, and describe it for the manifest."""
    from nextclick.index import IndexSearch

    index: dict[str, Any] = {"kind": in_own_process(build_index, version), "probes": 4}
    manifest = manifest.model_copy(update={"index": index})
    exact = Recommender(version, manifest, exact=True).ignoring_stock().recommend_batch(queries)
    indexed = Recommender(version, manifest)
    search = indexed.ranker.retriever
    assert isinstance(search, IndexSearch)
    while True:
        search.probes = index["probes"]
        found = indexed.ignoring_stock().recommend_batch(queries)
        index["recall@20"] = fmean(
            len(set(mine.item_ids) & set(theirs.item_ids)) / len(theirs)
            for mine, theirs in zip(found, exact, strict=True)
        )
        if index["recall@20"] >= WANTED_RECALL or index["probes"] >= search.clusters // 4:
            return index
        index["probes"] += index["probes"] // 4
