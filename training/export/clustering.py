"""Building the search index. Run `in_own_process`."""

from math import isqrt
from pathlib import Path

import numpy as np

from nextclick.tables import read_tables

POINTS_PER_CLUSTER = 40
CHUNK = 2**16


def build_index(version: Path) -> str:
    """Cluster the item vectors, with a 4-bit code for every two dimensions; give faiss's name."""
    import faiss

    from nextclick.index import CLUSTERS_FILE, INDEX_FILE

    tables = read_tables(version)
    vectors, items = tables["vectors"], np.flatnonzero(tables["readable"])
    clusters = 2 * isqrt(len(items))
    kind = f"IVF{clusters},PQ{vectors.shape[1] // 2}x4fsr"
    index = faiss.index_factory(vectors.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1
    index.train(vectors[items[:: max(len(items) // (clusters * POINTS_PER_CLUSTER), 1)]])
    for chunk in np.split(items, np.arange(CHUNK, len(items), CHUNK)):
        index.add_with_ids(vectors[chunk], chunk)
    cluster_of = np.zeros(len(vectors), np.int32)
    for cluster in range(clusters):
        if size := index.invlists.list_size(cluster):
            cluster_of[faiss.rev_swig_ptr(index.invlists.get_ids(cluster), size)] = cluster
    (version / INDEX_FILE).write_bytes(faiss.serialize_index(index))
    np.save(version / CLUSTERS_FILE, cluster_of)
    return kind
