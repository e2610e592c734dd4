"""Sampled softmax over the target, the session's own items and negatives shared by the batch."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from training.networks.base import Tables, lookup
from training.networks.scorer import Scorer
from training.networks.session_graph import MASKED
from training.sessions import Sessions

POPULARITY_POWER = 0.5


class Negatives(NamedTuple):
    items: Tensor  # sorted
    correction: Tensor
    """Minus the log of each one's chance of being drawn: the sample stands for the catalogue."""


class NegativeSampler:
    """Popular items are drawn more often, as they hold more of the softmax."""

    def __init__(self, log: Sessions) -> None:
        weights = log.clicks_per_item**POPULARITY_POWER
        self.chances = weights / weights.sum()
        self.cumulative = np.cumsum(self.chances)

    def draw(self, draws: int, random: np.random.Generator, device: torch.device) -> Negatives:
        points = np.sort(random.random(draws)) * self.cumulative[-1]
        items = np.searchsorted(self.cumulative, points, side="right")
        correction = -np.log(1 - (1 - self.chances[items]) ** draws)
        # Masked rather than removed: matrix kernels are compiled anew for every new shape.
        correction[1:][items[1:] == items[:-1]] = MASKED
        return Negatives(
            torch.as_tensor(items, dtype=torch.int32, device=device),
            torch.as_tensor(correction, dtype=torch.float32, device=device),
        )


class Lookup(NamedTuple):
    """Item indices, with their places among the vectors that a step has gathered."""

    items: Tensor
    places: Tensor


def sampled_softmax(
    scorer: Scorer,
    tables: Tables,
    vectors: Tensor,
    session: Lookup,
    negatives: Negatives,
    negative_places: Tensor,
) -> Tensor:
    """The summed loss of a batch. `session` is [B, 1 + L]: the target, then the clicks."""
    own, own_vectors = session.items, lookup(vectors, session.places)
    clicks = own[:, 1:]
    state = scorer.encode(clicks, own_vectors[:, 1:], tables)
    own_logits = scorer.score(state, clicks, own, own_vectors)
    counted_earlier = (own.unsqueeze(2) == own.unsqueeze(1)).tril(-1).any(2)
    own_logits = own_logits.masked_fill(counted_earlier | (own == 0), MASKED)

    negative_vectors = lookup(vectors, negative_places)
    logits = (state["query"] * scorer.config.scale) @ negative_vectors.T
    if rescored := min(scorer.network.rescored_negatives, logits.shape[1]):
        best = logits.detach().topk(rescored, sorted=False).indices
        exact = scorer.score_unseen(state, lookup(negative_vectors, best))
        logits = logits.scatter(1, best, exact.to(logits.dtype))
    logits = logits + negatives.correction.to(logits.dtype)
    # A negative that is one of the session's own items has been counted above.
    column = torch.searchsorted(negatives.items, own.contiguous())
    column = column.clamp(max=len(negatives.items) - 1)
    row, place = torch.nonzero(negatives.items[column] == own, as_tuple=True)
    with torch.no_grad():
        logits[row, column[row, place]] = MASKED

    logits = torch.cat([own_logits.to(logits.dtype), logits], 1)
    return -F.log_softmax(logits, 1)[:, 0].float().sum()
