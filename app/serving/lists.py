"""From a query to a reply, and from a click back to the list that led to it."""

import logging
import random
from collections.abc import Iterable
from functools import cache
from typing import Any, get_args

from prometheus_client import Counter

from app import metrics
from app.serving.releases import Releases
from app.serving.scorer import Scorer
from app.storage.sessions import Record
from nextclick import Recommender
from nextclick.query import Query, QueryError, Recommendations, Source

logger = logging.getLogger(__name__)


def clicks_in(history: Iterable[Record], recommender: Recommender) -> list[str]:
    """The items of those events that count for this version: its own types, and untyped ones."""
    types = recommender.manifest.data.event_types
    if types is None:
        return [item for _, item, _ in history]
    folded = {name.casefold() for name in types}  # As the log reader matches them.
    return [item for _, item, kind in history if kind is None or kind.casefold() in folded]


class Lists:
    def __init__(self, releases: Releases) -> None:
        self._releases = releases
        self._scorer = Scorer()

    async def recommend(self, recommender: Recommender, query: Query) -> dict[str, Any]:
        try:
            ranked = await self._scorer.submit(recommender, query)
        except QueryError:
            raise
        except Exception:
            logger.exception("The model failed on a request, which gets popular items.")
            return self.fall_back(recommender, query, "model")
        if ranked.source == "popular":
            metrics.FALLBACKS["no_known_clicks"].inc()
        return _reply(ranked)

    def fall_back(self, recommender: Recommender, query: Query, reason: str) -> dict[str, Any]:
        metrics.FALLBACKS[reason].inc()
        return _reply(recommender.popular(query)) | {"degraded": True}

    def count_click(self, recommendation_id: str) -> None:
        version, _, source = recommendation_id.rpartition(".")[0].rpartition(".")
        # The id has been in a caller's hands: only names of our own may become labels.
        if version not in self._releases.versions_served or source not in get_args(Source):
            version = source = "unknown"
        metrics.LIST_CLICKS.labels(version, source).inc()


def _reply(ranked: Recommendations) -> dict[str, Any]:
    version, source = ranked.model_version, ranked.source
    _lists_served(version, source).inc()
    reply = ranked.as_reply()
    reply["recommendation_id"] = f"{version}.{source}.{random.getrandbits(64):016x}"
    return reply


@cache
def _lists_served(version: str, source: Source) -> Counter:
    metrics.LIST_CLICKS.labels(version, source)  # So that a click-through of 0 is reported.
    return metrics.LISTS.labels(version, source)
