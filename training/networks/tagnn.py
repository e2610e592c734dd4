"""TAGNN (Yu et al., SIGIR 2020): SR-GNN, with each candidate attending over the clicks."""

import torch
from torch import Tensor, nn

from training.networks.base import UNIT_GAIN, Encoded, NetworkConfig, Tables, unit
from training.networks.session_graph import MASKED, SessionGraph
from training.networks.sr_gnn import SrGnn


class TagnnConfig(NetworkConfig, frozen=True):
    negatives: int = 1024
    """Each attends over every click, so it costs more here than in other networks."""
    target_share: float = 0.25
    """The weight of the target-aware vector beside the session's own; the paper adds them."""


class Tagnn(SrGnn):
    config: TagnnConfig

    def __init__(self, config: TagnnConfig) -> None:
        super().__init__(config)
        self.target = nn.Linear(config.width, config.width, bias=False)

    def click_weights(self, importance: Tensor, graph: SessionGraph) -> Tensor:
        return (importance + (1 - graph.real) * MASKED).softmax(1) * graph.length.sqrt()

    def state(self, graph: SessionGraph, encoded: Encoded) -> dict[str, Tensor]:
        share = self.config.target_share
        values = unit(encoded.session) * (1 - share) + unit(encoded.states) * share
        return {
            # The session as a candidate with no preference among its clicks would see it.
            "query": graph.mean(values).squeeze(1),
            "keys_and_values": torch.cat([self.target(encoded.states) * UNIT_GAIN, values], 1),
            "padding": ((1 - graph.real) * MASKED).to(values.dtype),
        }

    def match(self, state: Tables, candidates: Tensor) -> Tensor:
        """e . sum_t beta_t v_t, as sum_t beta_t (e . v_t): no vector is built per candidate."""
        products = state["keys_and_values"] @ candidates.transpose(-1, -2)
        logits, fits = products.unflatten(1, (2, -1)).unbind(1)
        return ((logits + state["padding"]).softmax(1) * fits).sum(1)
