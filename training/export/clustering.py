"""Building the search index. Run `in_own_process`."""

from math import isqrt
from pathlib import Path

import numpy as np

from model_store.tables import Tables, read_tables, write_tables

POINTS_PER_CLUSTER = 40
CHUNK = 2**16


def build_index(version: Path) -> str:
    """Cluster the item vectors, with a 4-bit code for every two dimensions; give faiss's name.

    A code in a cluster is relative to its centre. Each item gets a plain one too, for scans.
    """
    import faiss

    from nextclick.retrieval.index import CODE_BITS, INDEX_FILE

    tables = read_tables(version)
    vectors, items = tables.vectors, np.flatnonzero(tables.has_vector)
    width, clusters = vectors.shape[1], 2 * isqrt(len(items))
    sample = vectors[items[:: max(len(items) // (clusters * POINTS_PER_CLUSTER), 1)]]
    kind = f"IVF{clusters},PQ{width // 2}x{CODE_BITS}fsr"
    index = faiss.index_factory(width, kind, faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1
    index.train(sample)
    plain = faiss.ProductQuantizer(width, width // 2, CODE_BITS)
    plain.train(sample)

    codes = np.zeros((len(vectors), plain.code_size), np.uint8)
    for chunk in np.split(items, np.arange(CHUNK, len(items), CHUNK)):
        index.add_with_ids(vectors[chunk], chunk)
        codes[chunk] = plain.compute_codes(vectors[chunk])
    cluster_of = np.zeros(len(vectors), np.int32)
    for cluster in range(clusters):
        if size := index.invlists.list_size(cluster):
            cluster_of[faiss.rev_swig_ptr(index.invlists.get_ids(cluster), size)] = cluster

    codebook = faiss.vector_to_array(plain.centroids).reshape(plain.M, plain.ksub, plain.dsub)
    write_tables(version, Tables(clusters=cluster_of, codes=codes, codebook=codebook))
    (version / INDEX_FILE).write_bytes(faiss.serialize_index(index))
    return kind
