import pytest
import torch
import torch.nn.functional as F

from training.fitting.loss import Lookup, Negatives, sampled_softmax
from training.networks.base import NetworkConfig, unit
from training.networks.scorer import Scorer
from training.networks.sr_gnn import SrGnn
from training.networks.tagnn import Tagnn, TagnnConfig

ITEMS, WIDTH = 30, 16
TARGET_THEN_CLICKS = torch.tensor([[4, 0, 1, 2], [3, 3, 5, 3], [9, 7, 8, 9]], dtype=torch.int32)


@pytest.mark.parametrize(
    ("network", "config"), [(SrGnn, NetworkConfig), (Tagnn, TagnnConfig)], ids=["sr-gnn", "tagnn"]
)
def test_with_every_item_drawn_it_is_the_full_softmax_and_has_its_gradients(network, config):
    torch.manual_seed(0)
    scorer = Scorer(network(config(width=WIDTH))).eval()
    weights = torch.randn(ITEMS, WIDTH, requires_grad=True)
    own, items = TARGET_THEN_CLICKS, torch.arange(1, ITEMS, dtype=torch.int32)
    vectors, clicks, candidates = unit(weights), own[:, 1:], items.expand(len(own), -1)

    negatives = Negatives(items, torch.zeros(len(items)))
    sampled = sampled_softmax(scorer, {}, vectors, Lookup(own, own), negatives, items)
    state = scorer.encode(clicks, vectors[clicks], {})
    logits = scorer.score(state, clicks, candidates, vectors[candidates])
    full = F.cross_entropy(logits, own[:, 0].long() - 1, reduction="sum")

    def gradients(loss):
        return torch.autograd.grad(loss, [weights, *scorer.parameters()], retain_graph=True)

    torch.testing.assert_close(sampled, full)
    torch.testing.assert_close(gradients(sampled), gradients(full), rtol=1e-3, atol=1e-4)
