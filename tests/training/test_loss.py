import pytest
import torch
import torch.nn.functional as F

from model_store.tables import Tables
from training.fitting.loss import Lookup, Negatives, sampled_softmax
from training.models.networks.base import NetworkConfig, unit
from training.models.networks.scorer import Scorer
from training.models.networks.session_graph import MASKED
from training.models.networks.sr_gnn import SrGnn
from training.models.networks.tagnn import Tagnn, TagnnConfig

ITEMS, WIDTH = 80, 16
TARGET_THEN_CLICKS = torch.tensor([[4, 0, 1, 2], [3, 3, 5, 3], [9, 7, 8, 9]], dtype=torch.int32)


@pytest.mark.parametrize(
    ("network", "config"), [(SrGnn, NetworkConfig), (Tagnn, TagnnConfig)], ids=["sr-gnn", "tagnn"]
)
def test_the_loss_and_its_gradients_are_those_of_a_plain_softmax(network, config):
    torch.manual_seed(0)
    scorer = Scorer(network(config(width=WIDTH))).eval()
    weights = torch.randn(ITEMS, WIDTH, requires_grad=True)
    own, vectors = TARGET_THEN_CLICKS, unit(weights)
    drawn = torch.tensor([2, 3, *range(8, ITEMS), ITEMS - 1], dtype=torch.int32)
    correction = torch.rand(len(drawn)) * 3
    correction[-1] = MASKED  # It was drawn twice.
    sampled = sampled_softmax(
        scorer, Tables(), vectors, Lookup(own, own), Negatives(drawn, correction), drawn
    )

    full = 0
    for row in own:
        clicks, listed = row[None, 1:], torch.tensor([[*dict.fromkeys(row[row > 0].tolist())]])
        state, rivals = scorer.encode(clicks, vectors[clicks], Tables()), ~torch.isin(drawn, row)
        rough = vectors[drawn] @ state["query"][0] * scorer.config.scale + correction
        exact = scorer.score_unseen(state, vectors[drawn][None])[0] + correction
        place = rough[rivals].argsort(descending=True).argsort()
        others = exact[rivals].where(place < network.rescored_negatives, rough[rivals])
        logits = torch.cat([scorer.score(state, clicks, listed, vectors[listed])[0], others])
        full = full - F.log_softmax(logits, 0)[0]

    def gradients(loss):
        return torch.autograd.grad(loss, [weights, *scorer.parameters()], retain_graph=True)

    torch.testing.assert_close(sampled, full)
    torch.testing.assert_close(gradients(sampled), gradients(full), rtol=1e-3, atol=1e-4)
