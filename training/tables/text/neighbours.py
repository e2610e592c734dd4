"""Each item's nearest others by text. Run `in_own_process`."""

from math import isqrt

import numpy as np

from model_store.arrays import Array, Items

EXACT_UP_TO = 20_000
PROBES = 8


def nearest_others(vectors: Array, count: int) -> Items:
    """[items, count]; 0 pads, and items with the zero vector take no part."""
    import faiss

    items = np.flatnonzero(vectors.any(1))
    points = vectors[items]
    kind = "Flat" if len(items) <= EXACT_UP_TO else f"IVF{2 * isqrt(len(items))},Flat"
    index = faiss.index_factory(points.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
    if not index.is_trained:
        index.nprobe, index.cp.max_points_per_centroid = PROBES, 48
        index.train(points)
    index.add(points)
    found = np.append(items, 0)[index.search(points, count + 1)[1]]
    others_first = np.argsort(found == items[:, None], axis=1, kind="stable")[:, :count]
    neighbours = np.zeros((len(vectors), count), np.int32)
    neighbours[items] = np.take_along_axis(found, others_first, 1)
    return neighbours
