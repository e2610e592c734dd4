"""A batch of sessions as graphs, built by tensor operations so that it exports with the model.

There is one row per click, not per node. Clicks on the same item have the same edges, and
dividing by `repeats` makes them count as one node. Shapes: B sessions, L clicks, D vector width.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

MAX_CLICKS = 40
MASKED = -1e4
"""Added to a logit to remove it from a softmax; finite, so that an empty row gives no NaN."""


@dataclass(frozen=True)
class SessionGraph:
    clicks: Tensor  # [B, L] item indices, padded on the left with 0: the last column is the latest
    vectors: Tensor  # [B, L, D]
    real: Tensor  # [B, L, 1]; 0 for padding
    length: Tensor  # [B, 1, 1]
    same: Tensor  # [B, L, L]; 1 where both clicks are on one item
    repeats: Tensor  # [B, 1, L]: how often the session holds each click's item; 1 for padding
    transitions: Tensor  # [B, i, j]: how often the item at i was directly followed by that at j
    target_places: Tensor | None  # [B], in training: where each example's target stands in the log

    @classmethod
    def build(cls, clicks: Tensor, vectors: Tensor, target_places: Tensor | None = None) -> Self:
        real = (clicks > 0).float().unsqueeze(2)
        same = (clicks.unsqueeze(2) == clicks.unsqueeze(1)).float() * real
        following = torch.nn.functional.pad(same[:, 1:], (0, 0, 0, 1))
        return cls(
            clicks=clicks,
            vectors=vectors,
            real=real,
            length=real.sum(1, keepdim=True).clamp(min=1),
            same=same,
            repeats=same.sum(1, keepdim=True).clamp(min=1),
            transitions=(same @ following).float(),
            target_places=target_places,
        )

    def mean(self, states: Tensor) -> Tensor:
        """[B, L, D] -> [B, 1, D], over the real clicks."""
        return (self.real / self.length).transpose(1, 2) @ states

    def latest(self) -> Tensor:
        """[B, L, 1]; 1 for each item's latest click."""
        return self.real * (self.same.triu(1).sum(2, keepdim=True) == 0)

    def node_logits(self, edges: Tensor) -> Tensor:
        """Added to logits over clicks, gives a softmax over the nodes that `edges` marks."""
        return (1 - edges) * MASKED - self.repeats.log()


def by_recency(table: Tensor, clicks: Tensor) -> Tensor:
    """[N, X] -> [L, X], a row for each column of `clicks`; the latest click has the last row."""
    rows = torch.arange(len(table) - clicks.shape[1], len(table), device=table.device)
    return torch.embedding(table, rows)
