"""Rank metrics, shared by evaluation, the release gate and live monitoring."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

MISS = float("inf")


def rank_of(target: str, ranked: Sequence[str]) -> float:
    """The target's place in the list, from 1; `MISS` if it is not there."""
    return ranked.index(target) + 1 if target in ranked else MISS


def hit(ranks: ArrayLike, k: int) -> NDArray[np.float64]:
    return (np.asarray(ranks) <= k).astype(np.float64)


def reciprocal_rank(ranks: ArrayLike, k: int) -> NDArray[np.float64]:
    return hit(ranks, k) / np.asarray(ranks, dtype=np.float64)


def discounted_gain(ranks: ArrayLike, k: int) -> NDArray[np.float64]:
    return hit(ranks, k) / np.log2(np.asarray(ranks, dtype=np.float64) + 1)


def overlap(found: Sequence[str], exact: Sequence[str]) -> float:
    """The share of an exact list that another holds too. Two empty lists agree."""
    return len(set(found) & set(exact)) / len(exact) if exact else float(not found)


METRICS = {"hr": hit, "mrr": reciprocal_rank, "ndcg": discounted_gain}
