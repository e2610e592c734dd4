"""Training examples: every click but a session's first, with the clicks that led to it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from model_store.arrays import Array
from nextclick.histories import Histories, ModelInputs
from training.models.networks.session_graph import MAX_CLICKS
from training.sessions import Sessions
from training.tables.global_graph import fold_of


class Batch(NamedTuple):
    inputs: ModelInputs[Array]
    targets: NDArray[np.int32]
    target_places: NDArray[np.int64]
    fold: int
    """Shared by all of its sessions, so that one cross-fitted graph serves the batch."""


class Examples:
    def __init__(self, log: Sessions) -> None:
        self.log = log
        targets = np.flatnonzero(log.depth_of_click)
        starts = targets - log.depth_of_click[targets]
        self.histories = Histories.of(log.clicks, starts, targets, MAX_CLICKS)
        self.folds = fold_of(log.session_of_click[targets]).astype(np.int16)

    def __len__(self) -> int:
        return len(self.folds)

    def batch_count(self, size: int) -> int:
        return int(np.ceil(np.bincount(self.folds) / size).sum())

    def batches(self, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch. Examples of like length go together, so that little is padding."""
        order = random.permutation(len(self))
        order = order[np.argsort(self.histories.lengths[order], kind="stable")]
        groups: list[NDArray[np.int64]] = []
        for fold in np.unique(self.folds):
            members = order[self.folds[order] == fold]
            groups += np.split(members, np.arange(size, len(members), size))
        for group in random.permutation(len(groups)):
            yield self.batch(groups[group])

    def batch(self, examples: NDArray[np.int64]) -> Batch:
        places, fold = self.histories.ends[examples], int(self.folds[examples[0]])
        return Batch(self.histories.inputs(examples), self.log.clicks[places], places, fold)
