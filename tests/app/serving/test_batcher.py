import asyncio

from app.serving.batcher import AdaptiveBatcher
from nextclick import Query, Recommender
from nextclick.options import QueryError


def test_one_bad_query_does_not_fail_its_batch(trained_store):
    engine = Recommender.load(trained_store)
    first, second = engine.recommend([], k=2).item_ids
    queries = [Query([first]), Query([first], placement="none-such"), Query([second])]

    async def submit_together():
        scorer = AdaptiveBatcher()
        replies = [scorer.submit(engine, query) for query in queries]
        return await asyncio.gather(*replies, return_exceptions=True)

    before, bad, after = asyncio.run(submit_together())

    assert isinstance(bad, QueryError)
    assert before.item_ids == engine.recommend([first]).item_ids
    assert after.item_ids == engine.recommend([second]).item_ids
