"""Steps of tests that import faiss, and so run in a process of their own."""

import sys

import numpy as np

from model_store.tables import Tables
from nextclick import Recommender
from nextclick.catalogue import Catalogue


def lists_without_torch(folder, manifest, feed, batch):
    engine = Recommender(folder, manifest)
    engine.use_catalogue(Catalogue(feed))
    lists = engine.recommend_batch(batch)
    assert "faiss" in sys.modules
    return lists


def best_items_found(folder, manifest):
    """Without a walk and with one, when only the second best item leads to the best."""
    from nextclick.retrieval.index import IndexSearch

    engine = Recommender(folder, manifest, exact=True)
    vectors, allowed = engine.tables.vectors, engine.resolver.filters.eligible(()).allowed
    neighbours, near = np.zeros_like(engine.tables.neighbours), np.zeros((40, 1), np.int32)
    queries = np.random.default_rng(1).normal(size=(40, 128)).astype(np.float32)
    best, second = allowed.items[np.argsort(-queries @ vectors[allowed.items].T)[:, :2]].T
    near[:, 0], neighbours[second, 0] = second, best

    def found(walks):
        tuned = manifest.index.model_copy(update={"probes": 2, "walks": walks})
        tables = engine.tables | Tables(neighbours=neighbours)
        index = IndexSearch(folder, tables, tuned, engine.sources.retriever)
        return (index.search(queries, near, allowed, 20) == best[:, None]).any(1)

    return found(walks=False), found(walks=True)
