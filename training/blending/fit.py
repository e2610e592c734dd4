"""Fitting the blend, on the engine's own candidates for sessions that the network has not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nextclick import Recommender
from nextclick.filters import Allowed
from nextclick.ranker import RETRIEVED
from training.blending.blend import Blend
from training.export.check import as_tensors
from training.fitting.examples import Examples
from training.models import NetworkModel, join_candidates
from training.networks.session_graph import MASKED
from training.sessions import Sessions

CANDIDATES = RETRIEVED + 32
EPOCHS, BATCH, RATE = 4, 128, 0.01


class Cases(NamedTuple):
    """Examples whose target was a candidate. It stands first."""

    features: Tensor  # [N, features, CANDIDATES]
    real: Tensor  # [N, CANDIDATES]; False for padding


@torch.no_grad()
def collect_cases(
    model: NetworkModel, engine: Recommender, allowed: Allowed, log: Sessions, limit: int
) -> list[Cases]:
    assert model.blend is not None
    tables, cases = as_tensors(engine), []
    examples = Examples(log.keep_clicks(engine.tables["readable"][log.clicks]))
    for batch in examples.batches(BATCH, np.random.default_rng(0)):
        if (limit := limit - len(batch.targets)) < -BATCH:
            break
        clicks = torch.from_numpy(batch.clicks)
        feeds = tables | {"clicks": clicks}
        feeds |= model.encode(feeds)
        found = engine.ranker.candidates(
            [allowed] * len(clicks), {"clicks": batch.clicks, "query": feeds["query"].numpy()}
        )
        candidates = F.pad(join_candidates(*map(torch.from_numpy, found)), (0, CANDIDATES))
        is_target = candidates == torch.from_numpy(batch.targets)[:, None]
        order = (2 * is_target + (candidates > 0)).argsort(dim=1, descending=True, stable=True)
        candidates = candidates.gather(1, order[:, :CANDIDATES])
        scores = model.network_scores(feeds, candidates)
        features = model.blend.features(scores, clicks, candidates, feeds)
        reached = is_target.any(1)
        cases.append(Cases(features[reached].half(), candidates[reached] > 0))
    return cases


def fit_blend(blend: Blend, cases: Sequence[Cases], fitted_before: bool = False) -> None:
    if not sum(len(part.real) for part in cases):
        return
    features, real = (torch.cat(parts) for parts in zip(*cases, strict=True))
    if not fitted_before:
        step = len(real) // 2000 + 1
        sample = features[::step].transpose(1, 2)[real[::step]].float()
        blend.centre.copy_(sample.mean(0)[:, None])
        blend.spread.copy_(sample.std(0)[:, None] + 0.1)
    batches = [part for _ in range(EPOCHS) for part in torch.randperm(len(real)).split(BATCH)]
    optimiser = torch.optim.AdamW(blend.parameters(), fused=True)
    for step, rows in enumerate(batches):
        pace = min((step + 1) / 20, 1 - step / len(batches)) / (5 if fitted_before else 1)
        optimiser.param_groups[0]["lr"] = RATE * pace
        scores = blend(features[rows].float()).masked_fill(~real[rows], MASKED)
        optimiser.zero_grad()
        (-scores.log_softmax(1)[:, 0].mean()).backward()
        optimiser.step()
