"""The catalogue's text as tables, narrow enough to serve."""

from collections.abc import Mapping, Sequence

import numpy as np
import orjson

from nextclick.catalogue import Product
from nextclick.own_process import in_own_process
from nextclick.tables import Ragged, Table, resized, unit_rows
from training.progress import Progress, silent
from training.text.cache import TextReader
from training.text.neighbours import nearest_others

TEXT_WIDTH = 96
TEXT_NEIGHBOURS = 16
TOKENS, TOKEN_WIDTH = 12, 48
"""CoRGi reads this many of an item's first tokens."""
MAX_CHARACTERS = 1000
PROJECTION_SAMPLE = 10_000

ITEM_TABLES = ("text_vectors", "text_neighbours", "tokens", "real_tokens")
OTHER_TABLES = ("text_projection", "token_projection", "token_words", "token_words_offsets")


def text_of(product: Product | None) -> str:
    if product is None:
        return ""
    levels = [category for category in product.categories if " > " not in category]
    parts = product.title, ", ".join(levels), product.description
    return ". ".join(filter(None, parts))[:MAX_CHARACTERS]


def text_tables(
    texts: Sequence[str],
    reader: TextReader,
    earlier: Mapping[str, Table],
    earlier_texts: Sequence[str] = (),
    progress: Progress = silent,
) -> dict[str, Table]:
    """A row for each of `texts`, zero for an empty one. Only those that changed are read."""
    size = len(texts)
    tables = {name: resized(earlier[name], size).copy() for name in ITEM_TABLES if name in earlier}
    tables = dict(earlier) | tables
    earlier_texts = [*earlier_texts, *[""] * (size - len(earlier_texts))]
    changed = [item for item in range(size) if texts[item] != earlier_texts[item]]
    for name in set(ITEM_TABLES) & set(tables):
        tables[name][changed] = 0
    words = dict.fromkeys(changed, b"[]")
    written = [item for item in changed if texts[item]]
    readings = reader.read([texts[item] for item in written], progress)
    for item, (vectors, its_words) in zip(written, readings, strict=True):
        tables["text_vectors"][item] = _project(vectors[:1], tables["text_projection"])
        if reader.tokens:
            tokens = _project(vectors[1:], tables["token_projection"]) * TOKEN_WIDTH**0.5 / 2
            tables["tokens"][item, : tokens.size] = tokens.ravel()
            tables["real_tokens"][item, : len(tokens)] = 1
            words[item] = orjson.dumps(its_words)
    if reader.tokens:
        kept = Ragged(earlier, "token_words")
        words = {item: kept[item].tobytes() for item in range(len(kept))} | words
        tables |= Ragged.pack("token_words", (words.get(item, b"[]") for item in range(size)))
    tables["text_neighbours"] = in_own_process(
        nearest_others, tables["text_vectors"], TEXT_NEIGHBOURS
    )
    return tables


def blank_tables(texts: Sequence[str], reader: TextReader, progress: Progress) -> dict[str, Table]:
    """With no rows yet, and the projections that suit these texts."""
    written = list(filter(None, texts))
    sample = written[:: -(-len(written) // PROJECTION_SAMPLE)]
    readings = [reading.vectors for reading in reader.read(sample, progress)]
    tables = {
        "text_vectors": np.zeros((0, TEXT_WIDTH), np.float32),
        "text_projection": _principal_axes(np.vstack([rows[0] for rows in readings]), TEXT_WIDTH),
    }
    if reader.tokens:
        tables["tokens"] = np.zeros((0, TOKENS * TOKEN_WIDTH), np.float32)
        tables["real_tokens"] = np.zeros((0, TOKENS), np.float32)
        tables["token_projection"] = _principal_axes(np.vstack(readings), TOKEN_WIDTH)
        tables |= Ragged.pack("token_words", [])
    return tables


def _principal_axes(sample: Table, width: int) -> Table:
    """[encoder's width + 1, width]: the axes along which this shop's texts differ, and an offset.

    They are partly whitened, so that what many texts share does not drown what tells them apart.
    """
    sample = sample.astype(np.float32)
    mean = sample.mean(0)
    variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean))
    scales = (variances.clip(0) + variances.mean() + 1e-9) ** -0.25
    axes = resized((axes * scales).T[::-1], width).T
    return np.vstack([axes, -mean @ axes]).astype(np.float32)


def _project(vectors: Table, projection: Table) -> Table:
    return unit_rows(vectors.astype(np.float32) @ projection[:-1] + projection[-1])
