"""CoRGi's layers (Kim et al., KDD 2022), for any graph of sessions and items.

Every edge joins a session to an item and carries a label. Its messages also carry what the session
finds in the item's words.
"""

from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.models.networks.session_graph import MASKED


class Edges(Protocol):
    """Moves states between the nodes and the edges, however those are laid out."""

    def from_sessions(self, states: Tensor) -> Tensor: ...
    def from_items(self, states: Tensor) -> Tensor: ...
    def mean_into_sessions(self, messages: Tensor) -> Tensor: ...
    def mean_into_items(self, messages: Tensor) -> Tensor: ...


class Content(NamedTuple):
    vectors: Tensor  # [edges..., edge width]
    attention: Tensor  # [edges..., T]


class ContentAttention(nn.Module):
    def __init__(self, width: int, edge_width: int, token_width: int, attend: bool) -> None:
        super().__init__()
        self.attend = attend
        self.query = nn.Linear(width, edge_width)
        self.key = nn.Linear(token_width, edge_width, bias=False)
        # Attention starts even, and content large enough to matter beside the nodes' states.
        nn.init.zeros_(self.query.weight)
        nn.init.constant_(self.query.bias, 0.01)
        nn.init.normal_(self.key.weight, std=1.5 / token_width**0.5)

    def forward(self, sessions: Tensor, tokens: Tensor, real: Tensor) -> Content:
        """sessions [edges..., C]; tokens [edges..., T, D], zero where `real` [edges..., T] is 0."""
        logits = (1 - real) * MASKED
        if self.attend:
            # The key's matrix is applied to the query and to the result, never to each token.
            query = self.query(sessions) @ self.key.weight
            logits = logits + F.leaky_relu((tokens * query.unsqueeze(-2)).sum(-1), 0.2)
        attention = logits.softmax(-1)
        return Content(self.key((attention.unsqueeze(-2) @ tokens).squeeze(-2)), attention)


class MessageLayer(nn.Module):
    def __init__(self, width: int, edge_width: int, label_width: int) -> None:
        super().__init__()
        self.edge = nn.Linear(width + label_width, edge_width)
        self.message = nn.Linear(width + edge_width, width)
        self.node = nn.Linear(2 * width, width)

    def send(self, senders: Tensor, labels: Tensor, content: Tensor) -> Tensor:
        edge = F.relu(self.edge(torch.cat([senders, labels], -1))) + content
        return F.relu(self.message(torch.cat([senders, edge], -1)))

    def update(self, received: Tensor, states: Tensor) -> Tensor:
        return states + F.relu(self.node(torch.cat([received, states], -1)))


class ContentLayers(nn.Module):
    def __init__(
        self, depth: int, width: int, label_width: int, token_width: int, attend: bool = True
    ) -> None:
        super().__init__()
        self.content = ContentAttention(width, width, token_width, attend)
        self.layers = nn.ModuleList(MessageLayer(width, width, label_width) for _ in range(depth))

    def forward(
        self,
        edges: Edges,
        sessions: Tensor,
        items: Tensor,
        labels: Tensor,
        words: tuple[Tensor, Tensor],
        cached: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Content]:
        """The nodes' new states, and the last layer's content. `words` are each edge's tokens.

        Given the content `cached` from an earlier step, only the last layer attends.
        """
        for layer in self.layers:
            assert isinstance(layer, MessageLayer)
            senders = edges.from_sessions(sessions)
            if cached is None or layer is self.layers[-1]:
                content = self.content(senders, *words)
                found = content.vectors
            else:
                found = cached
            to_sessions = layer.send(edges.from_items(items), labels, found)
            to_items = layer.send(senders, labels, found)
            sessions = layer.update(edges.mean_into_sessions(to_sessions), sessions)
            items = layer.update(edges.mean_into_items(to_items), items)
        return sessions, items, content
