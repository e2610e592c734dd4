"""CoRGi as a next-item model: the session is a node with an edge to each of its clicks."""

from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor, nn

from model_store.tables import Tables
from training.models.networks.base import Encoded, Network, NetworkConfig, lookup, unit
from training.models.networks.content_layers import ContentLayers
from training.models.networks.session_graph import MAX_CLICKS, SessionGraph, by_recency
from training.tables.text.tables import TOKEN_WIDTH, TOKENS

LABEL_WIDTH = 8
NEVER = torch.iinfo(torch.int64).max


class CorgiConfig(NetworkConfig, frozen=True):
    layers: int = Field(2, ge=1)
    node_width: int = 48
    attend: bool = True
    """Off only in ablations: an item is then the mean of its tokens."""


@dataclass(frozen=True)
class Star:
    """Sessions are [B, 1, C]; items and edges are [B, L, C]."""

    graph: SessionGraph

    def from_sessions(self, states: Tensor) -> Tensor:
        return states.expand(-1, self.graph.clicks.shape[1], -1)

    def from_items(self, states: Tensor) -> Tensor:
        return states

    def mean_into_sessions(self, messages: Tensor) -> Tensor:
        return self.graph.mean(messages)

    def mean_into_items(self, messages: Tensor) -> Tensor:
        return messages


class ContentCache:
    """The content last found on each click of the training log.

    What a longer part of a session found has seen this example's target, so it is never read.
    """

    def __init__(self, clicks: int, width: int, device: torch.device) -> None:
        self.content = torch.zeros(clicks, width, dtype=torch.bfloat16, device=device)
        self.target = torch.full((clicks,), NEVER, device=device)

    def read(self, graph: SessionGraph) -> Tensor:
        targets, clicks = self._places(graph)
        return self.content[clicks] * (self.target[clicks] <= targets[:, None]).unsqueeze(2)

    def write(self, graph: SessionGraph, content: Tensor) -> None:
        """The shortest part wins, since most examples can read it."""
        targets, clicks = self._places(graph)
        writers = targets[:, None].expand_as(clicks).masked_fill(graph.clicks == 0, NEVER)
        self.target.scatter_reduce_(0, clicks.flatten(), writers.flatten(), "amin")
        won = (self.target[clicks] == writers) & (graph.clicks > 0)
        self.content[clicks[won]] = content.detach()[won].to(self.content.dtype)

    def _places(self, graph: SessionGraph) -> tuple[Tensor, Tensor]:
        """Where the targets and the clicks stand in the log."""
        targets = graph.target_places
        assert targets is not None
        back = torch.arange(-graph.clicks.shape[1], 0, device=targets.device)
        return targets, (targets[:, None] + back).clamp(min=0)


class Corgi(Network):
    reads_tokens = True
    config: CorgiConfig

    def __init__(self, config: CorgiConfig) -> None:
        super().__init__(config)
        width, nodes = config.width, config.node_width
        self.cache: ContentCache | None = None
        # The paper's graph has no order, so an edge's label says how recent the click is.
        self.recency = nn.Parameter(torch.randn(MAX_CLICKS, LABEL_WIDTH) / 2)
        self.item = nn.Linear(width, nodes)
        self.layers = ContentLayers(config.layers, nodes, LABEL_WIDTH, TOKEN_WIDTH, config.attend)
        self.importance = nn.Linear(nodes, 1, bias=False)
        self.out = nn.Linear(2 * nodes + 2 * width, width, bias=False)
        nn.init.normal_(self.item.weight, std=0.5)
        nn.init.zeros_(self.out.weight)

    def prepare_for(self, clicks: int, device: torch.device) -> None:
        self.cache = ContentCache(clicks, self.config.node_width, device)

    def encode(self, graph: SessionGraph, tables: Tables[Tensor]) -> Encoded:
        tokens = lookup(tables.tokens, graph.clicks).unflatten(2, (TOKENS, TOKEN_WIDTH))
        words = tokens, lookup(tables.real_tokens, graph.clicks)
        labels = by_recency(self.recency, graph.clicks) * graph.real
        items = self.item(graph.vectors)
        cache = self.cache if self.training else None
        cached = cache.read(graph) if cache else None
        session, items, content = self.layers(
            Star(graph), graph.mean(items), items, labels, words, cached
        )
        if cache:
            cache.write(graph, content.vectors)
        weights = (self.importance(items) / 4 + 1) * graph.real
        clicked = unit(weights.transpose(1, 2) @ graph.vectors)
        found = [unit(session), unit(items[:, -1:]), clicked, graph.vectors[:, -1:]]
        return Encoded(clicked + self.out(torch.cat(found, 2)), graph.vectors, content.attention)
