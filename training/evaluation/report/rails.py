"""Each built-in placement on the validation sessions: its figures, and some rails to read."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from nextclick import Event, ListOptions, Query, Recommender
from nextclick.placements import BUILT_IN
from nextclick.rank_metrics import MISS
from nextclick.served import served_rank
from nextclick.stages.diversity import ALIKE, UNALIKE
from training.sessions import Sessions

SAMPLE, EXAMPLES, CLICKS_SHOWN, ITEMS_SHOWN = 300, 3, 4, 6


@dataclass(frozen=True)
class Rail:
    """A session's last click as the model would have met it, in titles."""

    clicks: list[str]
    earlier_clicks: int
    listed: list[str]
    target: str
    rank: int | None


@dataclass(frozen=True)
class PlacementSample:
    name: str
    sessions: int
    hit_rate: float
    coverage: float
    variety: float
    """The share of a list's items that have no look-alike above them."""
    rails: list[Rail]


def sample_placements(recommender: Recommender, sessions: Sessions) -> list[PlacementSample]:
    """The sessions are evenly spaced, so that hits and misses appear as they come."""
    longer = np.flatnonzero(sessions.lengths > 1)
    spaced = np.isin(np.arange(len(sessions)), longer[:: max(len(longer) // SAMPLE, 1)])
    engine, sample = recommender.for_replay(), list(sessions.keep_sessions(spaced).events())
    found = (_sample(engine, name, sample) for name in (None, *BUILT_IN))
    return [each for each in found if each]


def _sample(
    engine: Recommender, placement: str | None, sessions: list[list[Event]]
) -> PlacementSample | None:
    def titles(item_ids: list[str]) -> list[str]:
        return [engine.catalogue.title(item_id) or item_id for item_id in item_ids]

    options, queries = ListOptions(placement=placement), []
    for *before, target in sessions:
        # A category page orders the items of one category: here, that of the next click.
        page = (
            engine.catalogue.categories_of(target.item_id)[-1:] if placement == "category" else []
        )
        queries.append(Query(before, options, categories=page) if page else Query(before, options))
    lists = [each.item_ids for each in engine.recommend_batch(queries)]
    targets = [events[-1].item_id for events in sessions]
    ranks = map(served_rank, [engine] * len(lists), queries, lists, targets, strict=True)
    judged = [(number, rank) for number, rank in enumerate(ranks) if not np.isnan(rank)]
    if not judged:
        return None
    rails = [
        Rail(
            titles([event.item_id for event in queries[number].events[-CLICKS_SHOWN:]]),
            max(len(queries[number].events) - CLICKS_SHOWN, 0),
            titles(lists[number][:ITEMS_SHOWN]),
            titles([targets[number]])[0],
            None if rank == MISS else int(rank),
        )
        for number, rank in judged[:: max(len(judged) // EXAMPLES, 1)][:EXAMPLES]
    ]
    return PlacementSample(
        placement or "none",
        len(judged),
        hit_rate=fmean(rank != MISS for _, rank in judged),
        coverage=len({item for listed in lists for item in listed}) / (len(engine.item_ids) - 1),
        variety=fmean(_variety(engine, listed) for listed in lists),
        rails=rails,
    )


def _variety(engine: Recommender, item_ids: list[str]) -> float:
    if not item_ids:
        return 0
    vectors = engine.assortment.likeness.vectors(engine.assortment.indices(item_ids))
    return 1 - float(np.tril(vectors @ vectors.T >= (UNALIKE + ALIKE) / 2, -1).any(1).mean())
