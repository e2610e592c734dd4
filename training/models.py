"""The functions that a version's graphs compute: a network with its blend, or a baseline."""

import torch
from torch import Tensor, nn

from training.blending.blend import Blend
from training.blending.evidence import covisit_shares
from training.networks.base import Tables, lookup
from training.networks.scorer import Scorer


class Model(nn.Module):
    def encode(self, feeds: Tables) -> dict[str, Tensor]:
        """From "clicks" and the tables, the state that `score` needs."""
        return {}

    def score(self, feeds: Tables, candidates: Tensor) -> Tensor:
        """[B, C], from "clicks", the tables and the state."""
        raise NotImplementedError


class NetworkModel(Model):
    def __init__(self, scorer: Scorer, blend: Blend | None) -> None:
        super().__init__()
        self.scorer, self.blend = scorer, blend
        self.eval()

    def adopt_second_stage(self, other: NetworkModel) -> None:
        """What was fitted on held-out sessions for the network before its refit."""
        self.blend = other.blend
        if self.scorer.repeat_head and other.scorer.repeat_head:
            self.scorer.repeat_head.offset.copy_(other.scorer.repeat_head.offset)

    def encode(self, feeds: Tables) -> dict[str, Tensor]:
        clicks = feeds["clicks"]
        return self.scorer.encode(clicks, lookup(feeds["vectors"], clicks), feeds)

    def network_scores(self, feeds: Tables, candidates: Tensor) -> Tensor:
        vectors = lookup(feeds["vectors"], candidates)
        return self.scorer.score(feeds, feeds["clicks"], candidates, vectors)

    def score(self, feeds: Tables, candidates: Tensor) -> Tensor:
        scores = self.network_scores(feeds, candidates)
        if self.blend is not None:
            scores = self.blend(self.blend.features(scores, feeds["clicks"], candidates, feeds))
        return scores + lookup(feeds["priors"], candidates).squeeze(2)


class Popular(Model):
    def score(self, feeds: Tables, candidates: Tensor) -> Tensor:
        return popularity(feeds, candidates).clamp(min=1e-12).log()


class Covisit(Model):
    """What was clicked near the session's latest clicks; popularity breaks ties."""

    def score(self, feeds: Tables, candidates: Tensor) -> Tensor:
        shares = covisit_shares(feeds["clicks"], candidates, feeds).mean(1)
        return (shares + 1e-3 * popularity(feeds, candidates)).clamp(min=1e-12).log()


BASELINES: dict[str, type[Model]] = {"popular": Popular, "covisit": Covisit}


def popularity(feeds: Tables, candidates: Tensor) -> Tensor:
    return lookup(feeds["popularity"].unsqueeze(1), candidates).squeeze(2)


def join_candidates(retrieved: Tensor, extras: Tensor) -> Tensor:
    """Both side by side, with 0 for each extra that was also retrieved."""
    doubled = (extras.unsqueeze(2) == retrieved.unsqueeze(1)).float().sum(2) > 0
    return torch.cat([retrieved, torch.where(doubled, 0, extras)], 1)
