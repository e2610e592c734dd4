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
WANTED_RECALL, NEGLIGIBLE = 0.994, 0.002
WORTH_SCANNING, CHEAP_TO_SCAN = 64_000, 20_000
"""Items in a search: if that reaches the recall, and if nothing does."""


def tuned_index(version: Path, manifest: Manifest, queries: Sequence[Query]) -> dict[str, Any]:
    """Build it, and describe it for the manifest."""
    from nextclick.index import IndexSearch

    index: dict[str, Any] = {"kind": in_own_process(build_index, version), "probes": 4}
    manifest = manifest.model_copy(update={"index": index})
    exact = Recommender(version, manifest, exact=True).ignoring_stock().recommend_batch(queries)
    indexed = Recommender(version, manifest)
    search = indexed.ranker.retriever
    assert isinstance(search, IndexSearch)
    cluster_size = indexed.tables["readable"].sum() / search.clusters
    most = min(max(int(WORTH_SCANNING / cluster_size), search.clusters // 8), search.clusters)
    recalls: dict[int, float] = {}
    while True:
        found = indexed.ignoring_stock().recommend_batch(queries)
        recalls[search.probes] = fmean(
            len(set(mine.item_ids) & set(theirs.item_ids)) / len(theirs)
            for mine, theirs in zip(found, exact, strict=True)
        )
        if recalls[search.probes] >= WANTED_RECALL or search.probes >= most:
            break
        search.probes = min(search.probes + search.probes // 4, most)
    probes = search.probes
    if recalls[probes] < WANTED_RECALL:
        # The lists end in near ties that only a full scan could order, and which earn no clicks.
        cheap = max(CHEAP_TO_SCAN / cluster_size, min(recalls))
        best = max(recall for count, recall in recalls.items() if count <= cheap)
        probes = min(count for count, recall in recalls.items() if recall >= best - NEGLIGIBLE)
    return index | {"probes": probes, "recall@20": recalls[probes]}
