"""Where each click stood in the list made from the clicks before it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import batched
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from model_store.errors import NextclickError
from nextclick import ListOptions, Query, Recommender
from nextclick.options import ExcludeSeen
from nextclick.rank_metrics import rank_of
from nextclick.served import served_and_otherwise, served_rank
from training.progress import Progress, silent
from training.sessions import Sessions

DEPTH = 20
CHUNK = 2048
NO_RULES = ListOptions(exclude_purchased=False, exclude_carted=False, max_per={"group": None})
Lister = Callable[[Query], list[str]]
"""Ranks items for a session, with no rules."""


@dataclass(frozen=True)
class Ranks:
    """One entry for each example, in the log's order."""

    rank: NDArray[np.float64]
    served_rank: NDArray[np.float64]
    """In the list that the service gives by default; NaN where its rules bar the target."""
    visitor: NDArray[np.int32]
    length: NDArray[np.int32]
    repeat: NDArray[np.bool_]
    unknown_targets: int
    coverage: float
    exclude_seen: ExcludeSeen

    def served(self) -> Self:
        """Without the examples whose target no served list could hold."""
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
    placement: str | None = None,
) -> Ranks:
    """A rank is a place in the engine's own list, which is made without sight of the target.

    `lister` makes the lists in the engine's stead, for a baseline that it cannot serve. With a
    `placement`, both ranks are those in its list.
    """
    if not sessions.example_count:
        raise NextclickError("No session has two clicks or more, so there is nothing to predict.")
    engine = recommender.for_replay()
    plain = NO_RULES.overridden_by(ListOptions(k=DEPTH, exclude_seen=exclude_seen))
    served = ListOptions.of(k=DEPTH, placement=placement)
    rows, listed = [], set[str]()
    chunks = batched(_examples(sessions, served), CHUNK, strict=False)
    for chunk in progress(chunks, "Replaying sessions", ceil(sessions.example_count / CHUNK)):
        queries = [query for query, _ in chunk]
        if lister:
            lists = [_with_and_without_rules(engine, query, lister(query)) for query in queries]
        elif placement:
            lists = [(it.item_ids, it.item_ids) for it in engine.recommend_batch(queries)]
        else:
            both = zip(*served_and_otherwise(engine, queries, plain), strict=True)
            lists = [(ruled.item_ids, unruled.item_ids) for ruled, unruled in both]
        for (query, target), (ruled, items) in zip(chunk, lists, strict=True):
            is_repeat = any(event.item_id == target for event in query.events)
            rows.append(
                (rank_of(target, items), served_rank(engine, query, ruled, target), is_repeat)
            )
            listed.update(items)
    rank, rank_as_served, repeat = np.array(rows).T
    is_target = sessions.depth_of_click > 0
    unknown = engine.item_ids.indices(sessions.item_ids) == 0
    return Ranks(
        rank,
        rank_as_served,
        sessions.visitor_of_click[is_target],
        sessions.depth_of_click[is_target],
        repeat > 0,
        int(unknown[sessions.clicks[is_target]].sum()),
        min(len(listed) / (len(engine.item_ids) - 1), 1),
        exclude_seen,
    )


def own_items(query: Query) -> list[str]:
    """The baseline that lists the session's own items, latest first."""
    return list(dict.fromkeys(event.item_id for event in reversed(query.events)))


def _with_and_without_rules(
    engine: Recommender, query: Query, ranked: list[str]
) -> tuple[list[str], list[str]]:
    excluded = engine.resolver.excluded_ids(query)
    return [each for each in ranked if each not in excluded][:DEPTH], ranked[:DEPTH]


def _examples(sessions: Sessions, options: ListOptions) -> Iterator[tuple[Query, str]]:
    for events in sessions.events():
        for length in range(1, len(events)):
            yield Query(events[:length], options), events[length].item_id
