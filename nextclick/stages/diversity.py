"""The rule that gives up score for unlike items."""

from collections.abc import Iterator, Sequence

import numpy as np

from nextclick.catalogue.likeness import Likeness
from nextclick.results import Source

POOL = 160
"""Only this many of the best items are reordered. The others follow them."""
UNALIKE, ALIKE = 0.15, 0.6
"""Cosines up to the first cost nothing, and from the second on the full price."""
PRICE = 6.0
"""At a diversity of one half, each look-alike above an item costs it this much in log odds."""


def diverse_order(
    scored: Sequence[tuple[int, float]],
    source: Source,
    shown: Sequence[int],
    diversity: float,
    likeness: Likeness,
) -> Iterator[int]:
    """Places in `scored`, best first once each has paid for look-alikes above it or `shown`."""
    if pool := scored[:POOL]:
        items, scores = map(np.array, zip(*pool, strict=True))
        log_odds = scores if source == "model" else np.log(scores + 1e-12)
        vectors = likeness.vectors(np.append(items, shown).astype(np.int32).clip(0))
        overlap = ((vectors @ vectors[: len(pool)].T - UNALIKE) / (ALIKE - UNALIKE)).clip(0, 1)
        costs = diversity * PRICE * overlap
        worth = (1 - min(diversity, 0.999)) * log_odds - costs[len(pool) :].max(0, initial=0)
        for _ in pool:
            yield (best := int(worth.argmax()))
            worth -= costs[best]
            worth[best] = -np.inf
    yield from range(POOL, len(scored))
