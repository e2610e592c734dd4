"""Lets waiting requests share one run of the model."""

import asyncio
from collections.abc import Sequence
from itertools import batched
from time import perf_counter

from app import metrics
from nextclick import Query, Recommendations, Recommender
from nextclick.stages.values import StageSeconds

MAX_BATCH = 128

type _Waiting = tuple[Query, asyncio.Future[Recommendations]]


class AdaptiveBatcher:
    """Runs whatever has arrived at the event loop's next turn; nothing waits for company.

    The model runs on the loop itself. A worker has one core, so a thread would only add its hop,
    and the requests that arrive meanwhile make the next batch.
    """

    def __init__(self) -> None:
        self._waiting: dict[Recommender, list[_Waiting]] = {}
        self._waiting_since = 0.0

    def submit(self, recommender: Recommender, query: Query) -> asyncio.Future[Recommendations]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            self._waiting_since = perf_counter()
            loop.call_soon(self._run_waiting)
        reply = loop.create_future()
        self._waiting.setdefault(recommender, []).append((query, reply))
        return reply

    def _run_waiting(self) -> None:
        by_recommender, self._waiting = self._waiting, {}
        for recommender, waiting in by_recommender.items():
            for batch in batched(waiting, MAX_BATCH, strict=False):
                metrics.QUEUE_SECONDS.observe(perf_counter() - self._waiting_since)
                _run(recommender, batch)


def _run(recommender: Recommender, batch: Sequence[_Waiting]) -> None:
    seconds = StageSeconds()
    try:
        lists = recommender.recommend_batch([query for query, _ in batch], seconds)
    except Exception as error:
        if len(batch) > 1:
            for alone in batch:  # Only the request at fault may fail.
                _run(recommender, [alone])
        elif not batch[0][1].done():
            batch[0][1].set_exception(error)
        return
    metrics.MODEL_BATCH.observe(len(batch))
    metrics.MODEL_SECONDS.observe(seconds.model)
    metrics.RETRIEVAL_SECONDS.observe(seconds.retrieval)
    for (_, reply), ranked in zip(batch, lists, strict=True):
        if not reply.done():
            reply.set_result(ranked)
