"""Watches arriving clicks: does the model know them, and where would it have ranked them?"""

import asyncio
import random
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from app import metrics
from app.serving.lists import clicks_in
from app.serving.releases import Releases
from app.storage.sessions import Record
from nextclick import Recommender
from nextclick.query import Query, Recommendations
from nextclick.rank_metrics import hit, rank_of, reciprocal_rank

K = 20
MAX_WAITING = 256
BATCH = 16  # Requests wait while a batch runs.


class Sample(NamedTuple):
    session_id: str
    before: list[Record]
    click: Record


class Monitor:
    def __init__(self, releases: Releases, share: float) -> None:
        self._releases = releases
        self._share = share
        self._samples: deque[Sample] = deque(maxlen=MAX_WAITING)
        self._uncounted: list[str] = []

    def count(self, arrived: Sequence[str], duplicates: int) -> None:
        if duplicates:
            metrics.DUPLICATE_EVENTS.inc(duplicates)
        if arrived and not self._uncounted:
            # Looking up a batch's items together costs little more than looking up one.
            asyncio.get_running_loop().call_soon(self._count_arrived)
        self._uncounted += arrived

    def wants_sample(self) -> bool:
        return random.random() < self._share

    def offer(self, session_id: str, history: list[Record], arrived: Sequence[str]) -> None:
        """Keep each click that just arrived with the session as it stood, to be ranked later."""
        first = len(history) - len(arrived)
        # An event that was inserted before others is no next click.
        if first >= 0 and [item for _, item, _ in history[first:]] == list(arrived):
            places = range(first, len(history))
            self._samples.extend(Sample(session_id, history[:i], history[i]) for i in places)

    async def rank_samples(self) -> None:
        while self._samples:
            self._rank([self._samples.popleft() for _ in range(min(BATCH, len(self._samples)))])
            await asyncio.sleep(0)

    def _count_arrived(self) -> None:
        arrived, self._uncounted = self._uncounted, []
        metrics.STORED_EVENTS.inc(len(arrived))
        metrics.UNKNOWN_ITEMS.inc(
            self._releases.live.catalogue.ids.indices(arrived).tolist().count(0)
        )

    def _rank(self, samples: list[Sample]) -> None:
        """Visitors click what they are shown, so a canary is judged on its own sessions alone."""
        releases, live = self._releases, self._releases.live
        samples = [sample for sample in samples if _is_example(sample, live)]
        for role, recommender in releases.by_role().items():
            shown = recommender if role == "canary" else live
            judged = [each for each in samples if releases.for_session(each.session_id) is shown]
            if not judged:
                continue
            targets = [item for _, _, (_, item, _) in judged]
            queries = [Query(clicks_in(sample.before, recommender), K) for sample in judged]
            _record(role, targets, recommender.recommend_batch(queries))
            if role == "live":
                _record("popular", targets, [live.popular(query) for query in queries])


def _is_example(sample: Sample, live: Recommender) -> bool:
    """As in evaluation: not a session's first click, nor one that a served list leaves out."""
    query, target = Query(clicks_in(sample.before, live)), clicks_in([sample.click], live)
    return bool(query.clicks and target) and target[0] not in query.excluded()


def _record(role: str, targets: list[str], lists: list[Recommendations]) -> None:
    ranks = [rank_of(target, found.item_ids) for target, found in zip(targets, lists, strict=True)]
    labels = role, lists[0].model_version
    metrics.LIVE_CLICKS.labels(*labels).inc(len(ranks))
    metrics.LIVE_HITS.labels(*labels).inc(hit(ranks, K).sum())
    metrics.LIVE_RECIPROCAL_RANK.labels(*labels).inc(reciprocal_rank(ranks, K).sum())
