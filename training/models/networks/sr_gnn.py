"""SR-GNN (Wu et al., AAAI 2019): one gated step over the session's graph, then soft attention."""

import torch
from torch import Tensor, nn

from model_store.tables import Tables
from training.models.networks.base import Encoded, Network, NetworkConfig
from training.models.networks.gru import GruCell
from training.models.networks.session_graph import MAX_CLICKS, SessionGraph, by_recency


def averaging_matrices(graph: SessionGraph) -> tuple[Tensor, Tensor]:
    """A_in and A_out, [B, L, L]: the mean over each node's predecessors, and its successors."""
    edges = graph.transitions.clamp(max=1)
    inward, outward = edges.transpose(1, 2) / graph.repeats, edges / graph.repeats
    return (
        inward / inward.sum(2, keepdim=True).clamp(min=1),
        outward / outward.sum(2, keepdim=True).clamp(min=1),
    )


class SrGnn(Network):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        width = config.width
        self.inward, self.outward = nn.Linear(width, width), nn.Linear(width, width)
        self.cell = GruCell(2 * width, width)
        self.position = nn.Parameter(torch.zeros(MAX_CLICKS, width))
        self.last_gate = nn.Linear(width, width, bias=False)
        self.click_gate = nn.Linear(width, width)
        self.importance = nn.Linear(width, 1, bias=False)
        self.hybrid = nn.Linear(2 * width, width)
        # Starting as a plain sum, the session vector is in the items' space from the first step.
        with torch.no_grad():
            self.hybrid.weight.copy_(torch.eye(width).repeat(1, 2))
            self.hybrid.bias.zero_()

    def encode(self, graph: SessionGraph, tables: Tables[Tensor]) -> Encoded:
        inward, outward = averaging_matrices(graph)
        vectors = graph.vectors
        messages = torch.cat([inward @ self.inward(vectors), outward @ self.outward(vectors)], 2)
        states = self.cell(messages, vectors)
        last = states[:, -1:]
        gates = (
            self.last_gate(last) + self.click_gate(states) + by_recency(self.position, graph.clicks)
        )
        weights = self.click_weights(self.importance(torch.sigmoid(gates)), graph)
        return Encoded(self.hybrid(torch.cat([weights.transpose(1, 2) @ states, last], 2)), states)

    def click_weights(self, importance: Tensor, graph: SessionGraph) -> Tensor:
        return (importance + 1) * graph.real
