"""The one way by which sessions become a model's inputs, in training, checks and serving alike."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from model_store.arrays import Array, Items


class ModelInputs[T](NamedTuple):
    """The field names are those of the exported graphs' inputs."""

    clicks: T  # [sessions, length] item indices, padded on the left with 0


@dataclass(frozen=True, slots=True)
class Histories:
    """The clicks that a model reads of each session, as stretches of one array."""

    items: Items
    ends: Array
    lengths: Array

    @classmethod
    def of(cls, items: Items, starts: Array, ends: Array, max_clicks: int) -> Self:
        """Session s is `items[starts[s]:ends[s]]`, where 0 is a click that the model skips."""
        read = items.nonzero()[0]
        ends = read.searchsorted(ends)
        return cls(items[read], ends, np.minimum(ends - read.searchsorted(starts), max_clicks))

    def inputs(self, sessions: Array | list[int], length: int | None = None) -> ModelInputs[Array]:
        """By default as long as the longest of them."""
        lengths = self.lengths.take(sessions)[:, None]
        back = np.arange(length or lengths.max(), 0, -1)
        places = self.ends.take(sessions)[:, None] - back
        return ModelInputs(self.items.take(places, mode="clip") * (back <= lengths))
