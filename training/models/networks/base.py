"""What a network has to provide; scoring, the repeat head and training are shared."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn

from model_store.tables import Tables
from training.models.networks.session_graph import SessionGraph

State = Mapping[str, Tensor]
"""What encoding a session gives, by the names under which one graph hands it to the next."""

UNIT_GAIN = 10.0
"""Products of unit vectors are too small to move a softmax; this restores their scale."""


class NetworkConfig(BaseModel, frozen=True, extra="forbid"):
    width: int = Field(128, gt=0, multiple_of=8)
    """Of item and session vectors."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """On the vectors of the clicked items."""
    scale: float = 14.0
    """A score is this times a cosine."""
    repeat_head: bool = True
    """Off only in ablations."""
    negatives: int = 2048
    """Drawn for each training batch."""


class Encoded(NamedTuple):
    session: Tensor  # [B, 1, D], of any length
    states: Tensor  # [B, L, D], one per click
    attention: Tensor | None = None  # [B, L, tokens], if the network reads the items' words


class Network(nn.Module):
    reads_global_graph: ClassVar[bool] = False
    reads_tokens: ClassVar[bool] = False
    rescored_negatives: ClassVar[int] = 0
    """Where `match` is more than a product with the query, training, like serving, pays for it
    only on the best by that product: this many of each example's negatives."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config

    def prepare_for(self, clicks: int, device: torch.device) -> None:
        """Called before training on a log of this many clicks."""

    def encode(self, graph: SessionGraph, tables: Tables[Tensor]) -> Encoded:
        raise NotImplementedError

    def state(self, graph: SessionGraph, encoded: Encoded) -> dict[str, Tensor]:
        """What `match` needs. Candidates are retrieved by their product with "query" [B, D]."""
        return {"query": unit(encoded.session.squeeze(1))}

    def match(self, state: State, candidates: Tensor) -> Tensor:
        """[B, C]: the fit of candidate vectors [B, C, D]."""
        return (state["query"].unsqueeze(1) @ candidates.transpose(1, 2)).squeeze(1)


def uniform(*shape: int, bound: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def unit(vectors: Tensor) -> Tensor:
    # Clamped, because the ONNX optimiser takes the addition of a tiny number for adding zero.
    return vectors / (vectors * vectors).sum(-1, keepdim=True).clamp(min=1e-12).sqrt()


def lookup(table: Tensor, items: Tensor) -> Tensor:
    """`table[items]`, in the form that exports as one Gather, which every device runs."""
    return torch.embedding(table, items)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """As `F.dropout`, whose sampler would take a fifth of a CPU step: one draw serves 8 values."""
    if not training or not rate:
        return values
    draws = torch.empty(values.numel() // 8, dtype=torch.int64, device=values.device)
    noise = draws.random_(-(2**63), None).view(torch.uint8).view(values.shape)
    return values * ((noise >= round(rate * 256)).to(values.dtype) / (1 - rate))
