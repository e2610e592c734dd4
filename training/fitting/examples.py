"""Training examples: every click but a session's first, with the clicks that led to it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.counting.global_graph import fold_of
from training.networks.session_graph import MAX_CLICKS
from training.sessions import Sessions


class Batch(NamedTuple):
    clicks: NDArray[np.int32]  # [B, L], padded on the left
    targets: NDArray[np.int32]
    positions: NDArray[np.int64]
    """Of the targets, in the log."""
    fold: int
    """Shared by all of its sessions, so that one cross-fitted graph serves the batch."""


class Examples:
    def __init__(self, log: Sessions) -> None:
        self.log = log
        depth = np.arange(len(log.clicks)) - log.offsets[log.session_of_click]
        self.positions = np.flatnonzero(depth)
        self.lengths = np.minimum(depth[self.positions], MAX_CLICKS).astype(np.int16)
        self.folds = fold_of(log.session_of_click[self.positions]).astype(np.int16)

    def __len__(self) -> int:
        return len(self.positions)

    def batch_count(self, size: int) -> int:
        return int(np.ceil(np.bincount(self.folds) / size).sum())

    def batches(self, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch. Examples of like length go together, so that little is padding."""
        order = random.permutation(len(self))
        order = order[np.argsort(self.lengths[order], kind="stable")]
        groups: list[NDArray[np.int64]] = []
        for fold in np.unique(self.folds):
            members = order[self.folds[order] == fold]
            groups += np.split(members, np.arange(size, len(members), size))
        for group in random.permutation(len(groups)):
            yield self.batch(groups[group])

    def batch(self, examples: NDArray[np.int64]) -> Batch:
        positions, lengths = self.positions[examples], self.lengths[examples]
        back = np.arange(lengths.max(), 0, -1)
        clicks = self.log.clicks[positions[:, None] - back] * (back <= lengths[:, None])
        return Batch(clicks, self.log.clicks[positions], positions, int(self.folds[examples[0]]))
