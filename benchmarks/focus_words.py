"""CoRGi's synthetic test, on the layers and the cache of `--model corgi`, predicting edges.

    python -m benchmarks.focus_words

Each item holds each word with probability one half, and each user cares for one word. An edge is 1
exactly when the item holds the user's word. The read-out is the paper's MLP over the two nodes,
which is also given the content of the edge in question, since that edge is never in the graph.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.markdown import table
from training.models.networks.content_layers import Content, ContentLayers

WIDTH, DEPTH, RATE = 32, 3, 4e-3
FEW_EDGES = 3
ANGLES = torch.arange(8) * torch.pi / 4
ONE_HOT, CROWDED = torch.eye(5), torch.stack([ANGLES.cos(), ANGLES.sin()], 1) * 2
"""The mean of one-hot words still says which they were. With more words than dimensions, as in
real text, it does not."""


@dataclass(frozen=True)
class Bipartite:
    users: Tensor
    items: Tensor
    labels: Tensor
    size: int

    def __getitem__(self, edges: Tensor) -> Bipartite:
        return Bipartite(self.users[edges], self.items[edges], self.labels[edges], self.size)

    def from_sessions(self, states: Tensor) -> Tensor:
        return states.index_select(0, self.users)

    def from_items(self, states: Tensor) -> Tensor:
        return states.index_select(0, self.items)

    def mean_into_sessions(self, messages: Tensor) -> Tensor:
        return self._mean(self.users, messages)

    def mean_into_items(self, messages: Tensor) -> Tensor:
        return self._mean(self.items, messages)

    def _mean(self, nodes: Tensor, messages: Tensor) -> Tensor:
        total = torch.zeros(self.size, messages.shape[1]).index_add(0, nodes, messages)
        return total / torch.bincount(nodes, minlength=self.size).clamp(min=1)[:, None]


class EdgePredictor(nn.Module):
    """`text` is "words", "pooled" (their mean) or "none"."""

    def __init__(self, vocabulary: Tensor, holds: Tensor, text: str) -> None:
        super().__init__()
        self.real = holds.float() * (text != "none")
        self.tokens = self.real.unsqueeze(2) * vocabulary
        self.starts = nn.Parameter(torch.randn(2, 1, WIDTH) / 10)
        self.layers = ContentLayers(DEPTH, WIDTH, 1, vocabulary.shape[1], attend=text == "words")
        self.edge = nn.Sequential(nn.Linear(3 * WIDTH, 256), nn.ReLU(), nn.Linear(256, 1))

    def forward(
        self, given: Bipartite, asked: Bipartite, cached: Tensor
    ) -> tuple[Tensor, Content, Content]:
        """The logits and the content of the edges asked, and the content of those given."""
        users, items = self.starts.expand(-1, given.size, -1)
        labels = 2 * given.labels[:, None] - 1
        users, items, content = self.layers(given, users, items, labels, self._words(given), cached)
        found = self.layers.content(asked.from_sessions(users), *self._words(asked))
        ends = torch.cat([asked.from_sessions(users), asked.from_items(items), found.vectors], 1)
        return self.edge(ends).squeeze(1), found, content

    def _words(self, edges: Bipartite) -> tuple[Tensor, Tensor]:
        return edges.from_items(self.tokens), edges.from_items(self.real)


class Result(NamedTuple):
    accuracy: float
    sparse_accuracy: float
    """On items with few training edges."""
    on_focus: float
    """The share of positive test edges whose most attended word is the user's."""


def run(
    vocabulary: Tensor, text: str, size: int = 600, edges: int = 24_000, steps: int = 600
) -> Result:
    """`size` users and as many items. A fifth of the edges is held out."""
    torch.manual_seed(0)
    holds, focus = torch.rand(size, len(vocabulary)) < 0.5, torch.randint(len(vocabulary), (size,))
    # Some items must be sparse: a dense graph gives their words away without any text.
    chance = torch.where(torch.arange(size) < size // 2, 1.0, 0.04).repeat(size)
    pairs = torch.multinomial(chance, edges)[torch.randperm(edges)]
    users, items = pairs // size, pairs % size
    graph = Bipartite(users, items, holds[items, focus[users]].float(), size)
    count = edges * 4 // 5
    training, test = (graph[part] for part in torch.arange(edges).tensor_split([count]))

    model, cache = EdgePredictor(vocabulary, holds, text), torch.zeros(count, WIDTH)
    optimiser = torch.optim.Adam(model.parameters())
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = RATE * min(1, 3 * (1 - step / steps))
        # An edge that is being predicted is never in the graph.
        asked, given = torch.randperm(count).tensor_split([count // 4])
        logits, _, content = model(training[given], training[asked], cache[given])
        cache[given] = content.vectors.detach()
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(logits, training.labels[asked]).backward()
        optimiser.step()

    with torch.no_grad():
        logits, found, _ = model(training, test, cache)
    right = ((logits > 0) == test.labels).float()
    sparse = torch.bincount(training.items, minlength=size)[test.items] <= FEW_EDGES
    on_focus = (found.attention.argmax(1) == focus[test.users])[test.labels > 0].float()
    return Result(float(right.mean()), float(right[sparse].mean()), float(on_focus.mean()))


def main() -> None:
    header = ["text", "accuracy", f"items with up to {FEW_EDGES} edges", "attention on the focus"]
    for title, words in {"5 one-hot words": ONE_HOT, "8 words in 2 dimensions": CROWDED}.items():
        rows = [
            [how, *(f"{x:.3f}" for x in run(words, how))] for how in ("none", "pooled", "words")
        ]
        print(table(title, header, rows), flush=True)


if __name__ == "__main__":
    main()
