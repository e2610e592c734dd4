"""TAGNN (Yu et al., SIGIR 2020): SR-GNN, with each candidate attending over the clicks."""

from torch import Tensor, nn

from training.models.networks.base import UNIT_GAIN, Encoded, NetworkConfig, State, unit
from training.models.networks.session_graph import MASKED, SessionGraph
from training.models.networks.sr_gnn import SrGnn


class TagnnConfig(NetworkConfig, frozen=True):
    target_share: float = 0.25
    """The weight of the target-aware vector beside the session's own; the paper adds them."""


class Tagnn(SrGnn):
    rescored_negatives = 32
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
            "keys": self.target(encoded.states) * UNIT_GAIN,
            "values": values,
            "padding": ((1 - graph.real) * MASKED).to(values.dtype),
        }

    def match(self, state: State, candidates: Tensor) -> Tensor:
        """e . sum_t beta_t v_t, as sum_t beta_t (e . v_t): no vector is built per candidate."""
        logits, fits = (state[name] @ candidates.transpose(1, 2) for name in ("keys", "values"))
        return ((logits + state["padding"]).softmax(1) * fits).sum(1)
