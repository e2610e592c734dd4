"""Widening the search of the index until it gives nearly the lists of an exact one."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from model_store import Manifest
from nextclick import Query, Recommender
from nextclick.own_process import in_own_process
from nextclick.rank_metrics import overlap
from training.export.clustering import build_index

EXACT_UP_TO = 8000
"""Below this many items an exact search is as quick."""
RECALL = "recall@20"
WANTED_RECALL, NEGLIGIBLE = 0.994, 0.01
WORTH_SCANNING, CHEAP_TO_SCAN = 64_000, 20_000
"""Items in a search: if that reaches the recall, and if nothing does."""


def tuned_index(version: Path, manifest: Manifest, queries: Sequence[Query]) -> dict[str, Any]:
    """Build it, and describe it for the manifest."""
    return in_own_process(_build_and_tune, version, manifest, queries)


def _build_and_tune(version: Path, manifest: Manifest, queries: Sequence[Query]) -> dict[str, Any]:
    from nextclick.index import IndexSearch

    index = {"kind": build_index(version), "probes": 1, "walks": False}
    manifest = manifest.model_copy(update={"index": index})
    exact = Recommender(version, manifest, exact=True).ignoring_stock().recommend_batch(queries)
    indexed = Recommender(version, manifest)
    search = indexed.ranker.retriever
    assert isinstance(search, IndexSearch)

    cluster_size = indexed.tables["readable"].sum() / search.clusters
    most = min(max(int(WORTH_SCANNING / cluster_size), search.clusters // 8), search.clusters)
    cheap: list[tuple[float, dict[str, Any]]] = []
    for search.walks in (False, True):
        for search.probes in _rising(most):
            # Afresh each time: an allowed set keeps the search that was planned for it.
            found = indexed.ignoring_stock().recommend_batch(queries)
            recall = fmean(
                overlap(mine.item_ids, theirs.item_ids)
                for mine, theirs in zip(found, exact, strict=True)
            )
            tried = index | {"probes": search.probes, "walks": search.walks, RECALL: recall}
            if recall >= WANTED_RECALL:
                return tried
            if not cheap or search.probes * cluster_size <= CHEAP_TO_SCAN:
                cheap.append((recall, tried))
    # The lists end in near ties that only a full scan could order, and which earn few clicks.
    best = max(recall for recall, _ in cheap)
    return next(tried for recall, tried in cheap if recall >= best - NEGLIGIBLE)


def _rising(most: int) -> list[int]:
    steps = [4]
    while steps[-1] < most:
        steps.append(min(steps[-1] + steps[-1] // 3, most))
    return steps
