"""The text that the encoder reads of an item, and the digest by which a change to it is seen."""

from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from model_store.arrays import Array
from model_store.feed import Product

MAX_CHARACTERS = 1000


def text_of(product: Product | None) -> str:
    if product is None:
        return ""
    levels = [category for category in product.categories if " > " not in category]
    parts = product.title, ", ".join(levels), product.description
    return ". ".join(filter(None, parts))[:MAX_CHARACTERS]


def digests_of(texts: Sequence[str]) -> Array:
    """0 for an empty text."""
    return np.array([(text and xxh3_64_intdigest(text.encode())) or 0 for text in texts], np.uint64)
