"""A network with the scoring head and the repeat head that all of them share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model_store.tables import Tables
from training.models.networks.base import Encoded, Network, State, dropout, unit
from training.models.networks.session_graph import MAX_CLICKS, SessionGraph, by_recency


class RepeatHead(nn.Module):
    """How much likelier each clicked item is to be clicked again than its vector suggests."""

    offset: Tensor
    """Measured on sessions that training has not seen; see `training.fitting.calibration`."""

    def __init__(self, width: int, hidden: int = 32) -> None:
        super().__init__()
        self.recency = nn.Parameter(torch.zeros(MAX_CLICKS, hidden))
        self.click = nn.Linear(width, hidden)
        self.habits = nn.Linear(6, hidden, bias=False)
        self.bonus = nn.Linear(hidden, 1)
        self.register_buffer("offset", torch.zeros(1))

    def forward(self, graph: SessionGraph, encoded: Encoded, query: Tensor) -> Tensor:
        """[B, L, 1]; an item's bonus stands at its latest click, and its other clicks have 0."""
        repeats = graph.repeats.transpose(1, 2)
        distinct_share = graph.mean(1 / repeats)
        habits = torch.broadcast_tensors(
            repeats.log(),
            graph.length.log(),
            distinct_share,
            repeats[:, -1:].log(),
            graph.transitions[:, -1:].transpose(1, 2).clamp(max=1),
            graph.vectors @ query.unsqueeze(2),
        )
        hidden = self.click(encoded.states) + self.habits(torch.cat(habits, 2))
        bonus: Tensor = self.bonus(F.relu(hidden + by_recency(self.recency, graph.clicks)))
        return (bonus if self.training else bonus + self.offset) * graph.latest()


class Scorer(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.config = network.config
        self.repeat_head = RepeatHead(self.config.width) if self.config.repeat_head else None

    def encode(
        self,
        clicks: Tensor,
        vectors: Tensor,
        tables: Tables[Tensor],
        target_places: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """The state from which any candidate can be scored. `vectors` are those of the clicks."""
        vectors = unit(dropout(vectors, self.config.dropout, self.training))
        graph = SessionGraph.build(clicks, vectors, target_places)
        encoded = self.network.encode(graph, tables)
        state = self.network.state(graph, encoded)
        if encoded.attention is not None:
            state["attention"] = encoded.attention
        if self.repeat_head is not None:
            state["repeat_bonus"] = self.repeat_head(graph, encoded, state["query"])
        return state

    def score(self, state: State, clicks: Tensor, candidates: Tensor, vectors: Tensor) -> Tensor:
        """[B, C], for candidates [B, C] with vectors [B, C, D]."""
        scores = self.score_unseen(state, vectors)
        if self.repeat_head is None:
            return scores
        clicked = (clicks.unsqueeze(2) == candidates.unsqueeze(1)).float()
        return scores + (state["repeat_bonus"].transpose(1, 2) @ clicked).squeeze(1)

    def score_unseen(self, state: State, vectors: Tensor) -> Tensor:
        """As `score`, for items that are not in the session."""
        return self.network.match(state, vectors) * self.config.scale
