"""Where each click stood in the list made from the clicks before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from model_store.errors import NextclickError
from nextclick import Query, Recommender
from nextclick.query import ExcludeSeen
from nextclick.rank_metrics import rank_of
from training.progress import Progress, silent
from training.sessions import Sessions

DEPTH = 20
CHUNK = 2048

Lister = Callable[[Sequence[Query]], Sequence[list[str]]]


@dataclass(frozen=True)
class Ranks:
    """One entry for each example, in the log's order."""

    rank: NDArray[np.float64]
    served_rank: NDArray[np.float64]
    """Without the current item in the list; NaN where that was the target."""
    session: NDArray[np.int32]
    length: NDArray[np.int64]
    repeat: NDArray[np.bool_]
    unknown_targets: int
    coverage: float
    exclude_seen: ExcludeSeen

    def served(self) -> Self:
        """Without the examples whose target is the current item, which no served list holds."""
        kept = ~np.isnan(self.served_rank)
        arrays: dict[str, Any] = {
            name: each[kept] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **arrays)


def replay(
    recommender: Recommender,
    sessions: Sessions,
    exclude_seen: ExcludeSeen = "none",
    progress: Progress = silent,
    lister: Lister | None = None,
) -> Ranks:
    """A rank is a place in the engine's own list, which is made without sight of the target.

    `lister` makes the lists in the engine's stead, for a baseline that it cannot serve.
    """
    if not sessions.example_count:
        raise NextclickError("No session has two clicks or more, so there is nothing to predict.")
    engine = recommender.ignoring_stock()
    lister = lister or (lambda queries: [each.item_ids for each in engine.recommend_batch(queries)])
    rows, listed = [], set()
    chunks = batched(_examples(sessions), CHUNK, strict=False)
    for chunk in progress(chunks, "Replaying sessions", ceil(sessions.example_count / CHUNK)):
        # One more than is needed, so that the same list can be read with the current item gone.
        lists = lister([Query(clicks, DEPTH + 1, exclude_seen) for clicks, _ in chunk])
        for (clicks, target), items in zip(chunk, lists, strict=True):
            rank, current = rank_of(target, items), clicks[-1]
            served = np.nan if target == current else rank - (rank_of(current, items) < rank)
            rows.append((rank, served, target in clicks))
            listed.update(items[:DEPTH])
    rank, served_rank, repeat = np.array(rows).T
    depth = np.arange(len(sessions.clicks)) - sessions.offsets[sessions.session_of_click]
    unknown = engine.catalogue.ids.indices(sessions.item_ids) == 0
    return Ranks(
        rank,
        served_rank,
        sessions.session_of_click[depth > 0],
        depth[depth > 0],
        repeat > 0,
        int(unknown[sessions.clicks[depth > 0]].sum()),
        min(len(listed) / len(engine.catalogue), 1),
        exclude_seen,
    )


def own_items(queries: Sequence[Query]) -> list[list[str]]:
    """The baseline that lists the session's own items, latest first."""
    return [list(dict.fromkeys(reversed(query.clicks)))[: query.k] for query in queries]


def _examples(sessions: Sessions) -> Iterator[tuple[list[str], str]]:
    for clicks in sessions:
        for length in range(1, len(clicks)):
            yield clicks[:length], clicks[length]
