"""What "as served" means, for evaluation, the gate, the report and the live monitor alike."""

from collections.abc import Sequence
from math import nan

from nextclick.options import ListOptions
from nextclick.query import Query
from nextclick.rank_metrics import rank_of
from nextclick.recommender import Recommender
from nextclick.results import Recommendations
from nextclick.stages.values import StageSeconds


def served_rank(engine: Recommender, query: Query, listed: Sequence[str], target: str) -> float:
    """The target's place in the query's list, or NaN if the rules keep it out of any list.

    A click that no list could have held, such as one on the current item, judges no list.
    """
    return nan if target in engine.resolver.excluded_ids(query) else rank_of(target, listed)


def served_and_otherwise(
    engine: Recommender, queries: Sequence[Query], options: ListOptions
) -> tuple[list[Recommendations], list[Recommendations]]:
    """The queries' lists, and their lists under other rules, from one run of the model."""
    served = engine.resolver.resolve(queries)
    others = engine.resolver.resolve([Query(query.events, options) for query in queries])
    for request, other in zip(served.requests, others.requests, strict=True):
        request.depth = other.depth = max(request.depth, other.depth)
        other.width = request.width
    scored = engine.score(served, range(len(queries)), seconds := StageSeconds())
    return engine.present(served, scored, seconds), engine.present(others, scored, seconds)
