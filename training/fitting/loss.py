"""Sampled softmax over the target, the session's own items and negatives shared by the batch."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from model_store.tables import Tables
from training.models.networks.base import lookup
from training.models.networks.scorer import Scorer
from training.models.networks.session_graph import MASKED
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
    tables: Tables[Tensor],
    vectors: Tensor,
    session: Lookup,
    negatives: Negatives,
    negative_places: Tensor,
    target_places: Tensor | None = None,
) -> Tensor:
    """The summed loss of a batch. `session` is [B, 1 + L]: the target, then the clicks."""
    own, own_vectors = session.items, lookup(vectors, session.places)
    clicks = own[:, 1:]
    state = scorer.encode(clicks, own_vectors[:, 1:], tables, target_places)
    own_logits = scorer.score(state, clicks, own, own_vectors)
    counted_earlier = (own.unsqueeze(2) == own.unsqueeze(1)).tril(-1).any(2)
    own_logits = own_logits.masked_fill(counted_earlier | (own == 0), MASKED)

    query = (state["query"] * scorer.config.scale).to(vectors.dtype)
    negative_vectors = lookup(vectors, negative_places)
    with torch.no_grad():
        logits = torch.addmm(negatives.correction.to(query.dtype), query, negative_vectors.T)
        # A negative that is one of the session's own items has been counted above.
        column = torch.searchsorted(negatives.items, own.contiguous())
        column = column.clamp(max=len(negatives.items) - 1)
        row, place = torch.nonzero(negatives.items[column] == own, as_tuple=True)
        logits[row, column[row, place]] = MASKED

    parts = [own_logits]
    if rescored := min(scorer.network.rescored_negatives, logits.shape[1]):
        rough, best = logits.topk(rescored, sorted=False)
        exact = scorer.score_unseen(state, lookup(negative_vectors, best))
        parts.append((exact + negatives.correction[best]).masked_fill(rough < MASKED / 2, MASKED))
        logits.scatter_(1, best, MASKED)
    parts.append(_pooled(logits, query, negative_vectors))
    return -F.log_softmax(torch.cat([part.float() for part in parts], 1), 1)[:, 0].sum()


def _pooled(logits: Tensor, query: Tensor, negative_vectors: Tensor) -> Tensor:
    """[B, 1]: the log-sum-exp of `logits`, with its gradient for the vectors that they came from.

    That is the gradient of the query's product with the mean negative under the softmax. Autograd
    would find the same, in five more passes over the largest tensor of the step.
    """
    shares = logits.softmax(1, dtype=logits.dtype)
    value = logits.amax(1, keepdim=True).float() - shares.amax(1, keepdim=True).float().log()
    product = (query * (shares @ negative_vectors)).sum(1, keepdim=True)
    return value + (product - product.detach())
