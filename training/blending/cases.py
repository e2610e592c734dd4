"""Examples that the network has not seen, with the engine's own candidates for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from nextclick import Recommender
from nextclick.filters import Allowed
from nextclick.ranker import RETRIEVED
from training.export.check import as_tensors
from training.fitting.examples import Examples
from training.models import NetworkModel, join_candidates
from training.networks.base import Tables
from training.sessions import Sessions

CANDIDATES = RETRIEVED + 48
BATCH = 128

Features = Callable[[Tensor, Tensor, Tensor, Tables], Tensor]
"""From the network's scores, the clicks, the candidates and the tables: [B, features, C]."""


class Cases(NamedTuple):
    """Examples whose target was a candidate. It stands first."""

    features: Tensor  # [N, features, CANDIDATES]
    real: Tensor  # [N, CANDIDATES]; False for padding


@dataclass(frozen=True)
class Unseen:
    log: Sessions
    """In the indices of the engines that it is given."""
    eligible: NDArray[np.bool_]
    """The items that may be candidates."""

    @torch.no_grad()
    def cases(
        self, model: NetworkModel, engine: Recommender, features: Features, limit: int
    ) -> Iterator[Cases]:
        tables, readable = as_tensors(engine), engine.tables["readable"]
        allowed = Allowed(np.flatnonzero(self.eligible & readable).astype(np.int32))
        examples = Examples(self.log.keep_clicks(readable[self.log.clicks]))
        for batch in examples.batches(BATCH, np.random.default_rng(0)):
            clicks = torch.from_numpy(batch.clicks)
            feeds = tables | {"clicks": clicks}
            feeds |= model.encode(feeds)
            asked = {"clicks": batch.clicks, "query": feeds["query"].numpy()}
            found = engine.ranker.candidates([allowed] * len(clicks), asked)
            candidates = F.pad(join_candidates(*map(torch.from_numpy, found)), (0, CANDIDATES))
            # Cut without sight of the target, or what is cut would appear only as a target.
            candidates = _first(candidates > 0, candidates)[:, :CANDIDATES]
            is_target = candidates == torch.from_numpy(batch.targets)[:, None]
            candidates = _first(is_target, candidates)
            described = features(model.network_scores(feeds, candidates), clicks, candidates, feeds)
            if (reached := is_target.any(1)).any():
                yield Cases(described[reached].half(), candidates[reached] > 0)
            if (limit := limit - len(clicks)) <= 0:
                return


def _first(marked: Tensor, candidates: Tensor) -> Tensor:
    return candidates.gather(1, marked.int().argsort(dim=1, descending=True, stable=True))


def joined(cases: list[Cases]) -> Cases:
    return Cases(*(torch.cat(parts) for parts in zip(*cases, strict=True)))


def loss(scores: Tensor, real: Tensor) -> Tensor:
    return -scores.masked_fill(~real, -torch.inf).log_softmax(1)[:, 0].mean()
