"""What passes between the stages. Items are indices here; only the page names them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from model_store.arrays import Array, Items
from nextclick.filters import Eligible
from nextclick.histories import ModelInputs
from nextclick.options import ListOptions
from nextclick.results import Source
from nextclick.runtime import Value


@dataclass(slots=True)
class Request:
    """A query, with its ids looked up and its filters resolved."""

    options: ListOptions
    eligible: Eligible
    excluded: set[int]
    depth: int
    """How many of the best candidates the rules may need in order to fill the page."""


class Batch(NamedTuple):
    """Requests that share a run of the model."""

    rows: list[int]
    """Their places among all the requests."""
    requests: list[Request]
    inputs: ModelInputs[Array]
    """On a GPU there may be spare rows, beyond the requests'."""
    width: int
    """How many candidates to retrieve for each."""


State = dict[str, Any]
"""What encoding found for a batch, by the graph's output names. It stays on the device."""


class Candidates(NamedTuple):
    retrieved: Items | Value  # [sessions, width]
    extras: Items
    """The sessions' own items and their neighbours. Some may also have been retrieved."""


@dataclass(slots=True)
class ItemList:
    """Scored items, best first."""

    items: list[int]
    scores: list[float]
    source: Source
    is_cut: bool = False
    """Whether more items are eligible than were scored."""


@dataclass(slots=True)
class StageSeconds:
    """Where a batch spent its time; the engine adds to it."""

    model: float = 0.0
    retrieval: float = 0.0
