"""A request's way to its list, whichever route it came by; and from a click back to that list."""

import logging
import random
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple, get_args

from prometheus_client import Counter

from app import metrics
from app.serving.batcher import AdaptiveBatcher
from app.serving.registry import ModelRegistry
from app.storage.errors import RedisUnavailable, RedisUnsuitable
from app.storage.sessions import SessionStore
from nextclick import Event, ListOptions, Query, Recommendations, Recommender
from nextclick.attributes import attribute_name
from nextclick.options import QueryError
from nextclick.results import ListReply, Source
from nextclick.rule_set import check_attributes

logger = logging.getLogger(__name__)


class ResolvedRequest(NamedTuple):
    recommender: Recommender
    options: ListOptions
    session_id: str | None
    may_explain: bool


class Lists:
    def __init__(
        self, models: ModelRegistry, sessions: SessionStore, public: Iterable[str]
    ) -> None:
        self._models, self._sessions, self._public = models, sessions, frozenset(public)
        self._batcher = AdaptiveBatcher()

    def resolve(
        self, options: ListOptions, session_id: str | None, is_admin: Callable[[], bool]
    ) -> ResolvedRequest:
        """Choose the version, and refuse wrong options before the request joins a batch."""
        recommender = self._models.for_session(session_id) if session_id else self._models.live
        names_attributes = options.filter or options.boost or options.max_per or options.fields
        if names_attributes and not is_admin():
            check_attributes(options, recommender.catalogue, self._public)
        ruled = recommender.resolver.rules(options).options
        if not self._public.issuperset(map(attribute_name, ruled.fields)) and not is_admin():
            raise QueryError("placement: it shows a private attribute, so it needs the admin key")
        if options.explain and not (is_admin() or recommender.tables.has("tokens")):
            raise QueryError("explain: it needs the admin key, unless the model is corgi")
        return ResolvedRequest(recommender, options, session_id, ruled.explain and is_admin())

    async def answer(
        self,
        request: ResolvedRequest,
        shown: Sequence[str] = (),
        history: Sequence[Event] | None = None,
        taken: Sequence[str] = (),
    ) -> ListReply:
        """The list after the session's history, if there is one, and then the `shown` items."""
        recommender, options, session_id, may_explain = request
        fault = None
        if history is None:
            try:
                history = await self._sessions.history(session_id) if session_id else []
            except RedisUnavailable, RedisUnsuitable:
                history, fault = [], "redis"
        query = Query([*history, *shown] if shown else history, options)
        query.taken = taken
        try:
            ranked = await self._batcher.submit(recommender, query)
        except QueryError:  # The catalogue or a placement has changed meanwhile.
            raise
        except Exception:
            logger.exception("The model failed on a request, which gets popular items.")
            ranked, fault = recommender.popular(query), "model"
        if fault or ranked.source == "popular":
            metrics.FALLBACKS[fault or "no_known_clicks"].inc()
        if not may_explain:
            ranked.explanations = None
        return {**_reply(ranked), "degraded": True} if fault else _reply(ranked)

    async def answer_together(
        self, rails: Sequence[tuple[ResolvedRequest, Sequence[str]]]
    ) -> list[ListReply]:
        """Each leaves out the products of those before it, and of any that must list them all."""

        def keeps_all(number: int) -> bool:
            recommender, options, *_ = rails[number][0]
            return recommender.resolver.rules(options).options.keep_candidates

        replies, taken = dict[int, ListReply](), list[str]()
        for number in sorted(range(len(rails)), key=keeps_all, reverse=True):
            others = () if keeps_all(number) else taken
            replies[number] = await self.answer(*rails[number], taken=others)
            taken = taken + [item["item_id"] for item in replies[number]["items"]]
        return [replies[number] for number in range(len(rails))]

    def count_click(self, recommendation_id: str) -> None:
        version, _, source = recommendation_id.rpartition(".")[0].rpartition(".")
        # The id has been in a caller's hands: only names of our own may become labels.
        if version not in self._models.versions_served or source not in get_args(Source):
            version = source = "unknown"
        metrics.LIST_CLICKS.labels(version, source).inc()


def _reply(ranked: Recommendations) -> ListReply:
    version, source = ranked.model_version, ranked.source
    _lists_served(version, source).inc()
    return ranked.as_reply(f"{version}.{source}.{random.getrandbits(64):016x}")


@cache
def _lists_served(version: str, source: Source) -> Counter:
    metrics.LIST_CLICKS.labels(version, source)  # So that a click-through of 0 is reported.
    return metrics.LISTS.labels(version, source)
