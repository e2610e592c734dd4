"""FGNN (Qiu et al., CIKM 2019): weighted graph attention, and a Set2Set read-out over nodes."""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from model_store.tables import Tables
from training.models.networks.base import UNIT_GAIN, Encoded, Network, NetworkConfig, uniform
from training.models.networks.gru import GruCell
from training.models.networks.session_graph import SessionGraph


class FgnnConfig(NetworkConfig, frozen=True):
    layers: int = Field(1, ge=1)
    """The paper has three, which make the few nodes of a session all alike."""
    heads: int = Field(4, ge=1)
    readout_steps: int = Field(3, ge=1)


def incoming_weights(graph: SessionGraph) -> Tensor:
    """[B, i, j]: how often j led to i. A node that never led to itself gets a loop of weight 1."""
    return torch.maximum(graph.transitions.transpose(1, 2), graph.same)


class WeightedAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.project = uniform(heads, width, width, bound=0.02)
        self.ends = uniform(heads, width, 2, bound=0.2)
        """Each head's attention vector: the parts for the receiver and for the sender."""
        self.edge = uniform(heads, 1, 1, bound=0.2)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, graph: SessionGraph, nodes: Tensor) -> Tensor:
        heads, weights = len(self.project), incoming_weights(graph)
        # W is multiplied into the attention vectors, and applied after mixing: one large product.
        ends = nodes @ (self.project @ self.ends * UNIT_GAIN).permute(1, 2, 0).flatten(1)
        receiver, sender = ends.transpose(1, 2).split([heads, heads], 1)  # [B, heads, L]
        logits = receiver.unsqueeze(3) + sender.unsqueeze(2) + weights.unsqueeze(1) * self.edge
        logits = F.leaky_relu(logits, 0.2) + graph.node_logits(weights.clamp(max=1)).unsqueeze(1)
        mixed = logits.softmax(3).transpose(1, 2).flatten(1, 2) @ nodes  # [B, L * heads, D]
        by_node = mixed.reshape(nodes.shape[0], nodes.shape[1], heads * nodes.shape[2])
        return F.relu(F.linear(by_node, self.project.flatten(0, 1).T / heads, self.bias))


class Fgnn(Network):
    config: FgnnConfig

    def __init__(self, config: FgnnConfig) -> None:
        super().__init__(config)
        width = config.width
        self.layers = nn.ModuleList(
            WeightedAttention(width, config.heads) for _ in range(config.layers)
        )
        self.cell = GruCell(2 * width, width)
        self.out = nn.Linear(3 * width, width, bias=False)
        with torch.no_grad():
            self.out.weight.copy_(torch.cat([torch.eye(width) * w for w in (0, 1, 0.3)], 1))

    def encode(self, graph: SessionGraph, tables: Tables[Tensor]) -> Encoded:
        nodes = graph.vectors
        for layer in self.layers:
            nodes = nodes + layer(graph, nodes)
        each_node_once = graph.node_logits(graph.real.transpose(1, 2))
        # A graph does not say which click was last, so the read-out starts from it and ends on it.
        last = nodes[:, -1:]
        query, summary = last, torch.cat([last, graph.mean(nodes)], 2)
        for _ in range(self.config.readout_steps):
            query = self.cell(summary, query)
            shares = (query @ nodes.transpose(1, 2) + each_node_once).softmax(2)
            summary = torch.cat([query, shares @ nodes], 2)
        return Encoded(self.out(torch.cat([summary, last], 2)), nodes)
