"""A request's way to its list, whichever route it came by; and from a click back to that list."""

import logging
import random
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, get_args

from prometheus_client import Counter

from app import metrics
from app.serving.batcher import AdaptiveBatcher
from app.serving.registry import ModelRegistry
from app.storage.errors import RedisUnavailable, RedisUnsuitable
from app.storage.sessions import SessionStore
from nextclick import Event, ListOptions, Query, Recommendations, Recommender
from nextclick.results import ListReply, Source

logger = logging.getLogger(__name__)


class ResolvedRequest(NamedTuple):
    recommender: Recommender
    options: ListOptions
    session_id: str | None


class Lists:
    def __init__(self, models: ModelRegistry, sessions: SessionStore) -> None:
        self._models, self._sessions = models, sessions
        self._batcher = AdaptiveBatcher()

    def resolve(self, options: ListOptions, session_id: str | None = None) -> ResolvedRequest:
        """Choose the version, and refuse what it cannot do before the request joins a batch."""
        recommender = self._models.for_session(session_id) if session_id else self._models.live
        recommender.check(options)
        return ResolvedRequest(recommender, options, session_id)

    async def answer(
        self, request: ResolvedRequest, events: Sequence[Event | str] | None = None
    ) -> ListReply:
        """The list after these events or, if none are given, after the session's."""
        recommender, options, session_id = request
        if events is None:
            try:
                events = await self._sessions.history(session_id) if session_id else []
            except RedisUnavailable, RedisUnsuitable:
                return _fall_back(recommender, Query([], options), "redis")
        query = Query(events, options)
        try:
            ranked = await self._batcher.submit(recommender, query)
        except Exception:
            logger.exception("The model failed on a request, which gets popular items.")
            return _fall_back(recommender, query, "model")
        if ranked.source == "popular":
            metrics.FALLBACKS["no_known_clicks"].inc()
        return _reply(ranked)

    def count_click(self, recommendation_id: str) -> None:
        version, _, source = recommendation_id.rpartition(".")[0].rpartition(".")
        # The id has been in a caller's hands: only names of our own may become labels.
        if version not in self._models.versions_served or source not in get_args(Source):
            version = source = "unknown"
        metrics.LIST_CLICKS.labels(version, source).inc()


def _fall_back(recommender: Recommender, query: Query, reason: str) -> ListReply:
    metrics.FALLBACKS[reason].inc()
    return {**_reply(recommender.popular(query)), "degraded": True}


def _reply(ranked: Recommendations) -> ListReply:
    version, source = ranked.model_version, ranked.source
    _lists_served(version, source).inc()
    return ranked.as_reply(f"{version}.{source}.{random.getrandbits(64):016x}")


@cache
def _lists_served(version: str, source: Source) -> Counter:
    metrics.LIST_CLICKS.labels(version, source)  # So that a click-through of 0 is reported.
    return metrics.LISTS.labels(version, source)
