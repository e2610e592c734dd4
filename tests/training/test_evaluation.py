import math
from dataclasses import replace

import numpy as np
import pytest

from model_store.errors import NextclickError
from nextclick import Recommender
from nextclick.rank_metrics import MISS, rank_of
from training.evaluation import evaluate
from training.evaluation.checks import compare
from training.evaluation.replay import own_items, replay
from training.evaluation.summary import interval, summarise
from training.sessions import Sessions
from training.sessions.holdout import Holdout


@pytest.fixture(scope="module")
def engine(trained_store):
    return Recommender.load(trained_store)


@pytest.fixture(scope="module")
def latest(shop_log):
    return shop_log.split(len(shop_log) - 150)[1]


def test_the_figures_of_a_case_worked_by_hand(engine):
    log = Sessions.from_lists([["sku-1", "sku-2", "sku-1", "sku-1"], ["sku-3", "?"], ["sku-4"]])
    scores = summarise(
        replay(engine, log, lister=own_items)
    ).model_dump()  # ranks: miss, 2, 1, miss
    assert (scores["examples"], scores["unknown_targets"]) == (4, 1)
    assert (scores["hr@5"], scores["mrr@20"]) == (0.5, 0.375)
    assert scores["ndcg@10"] == pytest.approx((1 + 1 / math.log2(3)) / 4)
    assert scores["coverage@20"] == 3 / engine.manifest.data.items
    assert scores["by_target"]["repeat"] == {"examples": 2, "hr@20": 1, "mrr@20": 0.75}
    assert [part["examples"] for part in scores["by_length"].values()] == [2, 2, 0, 0]
    assert scores["served"] == {"examples": 3, "hr@20": 1 / 3, "mrr@20": 1 / 3}


def test_ranks_are_those_of_the_lists_that_a_caller_gets(engine, latest):
    ranks = replay(engine, latest)
    examples = [(clicks[:n], clicks[n]) for clicks in latest for n in range(1, len(clicks))]
    for (clicks, target), rank, served in zip(examples, ranks.rank, ranks.served_rank, strict=True):
        unfiltered = engine.recommend(clicks, exclude_seen="none")
        assert rank_of(target, unfiltered.item_ids) == (rank if rank <= 20 else MISS)
        if target != clicks[-1]:
            expected = served if served <= 20 else MISS
            assert rank_of(target, engine.recommend(clicks).item_ids) == expected


def test_a_log_with_nothing_to_predict_says_so(engine):
    with pytest.raises(NextclickError, match="two clicks"):
        evaluate(engine, Sessions.from_lists([["sku-1"], ["sku-2"]]))


def test_intervals_resample_whole_sessions():
    values = np.repeat(np.arange(100) % 2, 25).astype(float)
    assert np.ptp(interval(values, np.arange(2500))) == pytest.approx(0.039, abs=0.005)
    assert np.ptp(interval(values, np.arange(2500) // 25)) == pytest.approx(0.196, abs=0.025)


def test_the_gate_objects_only_to_a_clear_loss(engine, latest):
    ranks = replay(engine, latest)

    def losing(every):
        lost = np.arange(len(ranks.rank)) % every == 0
        return replace(ranks, served_rank=ranks.served_rank + np.where(lost, MISS, 0))

    pairs = (losing(5), ranks), (losing(100), ranks), (ranks, losing(5))
    outcomes = [compare("check", mine, theirs, "the rival").outcome for mine, theirs in pairs]
    assert outcomes == ["failed", "passed", "passed"]


def test_whole_sessions_are_held_out_in_the_order_of_time(shop_log):
    holdout = Holdout.of(shop_log)
    assert [*holdout.past, *holdout.blending, *holdout.validation] == list(shop_log)
    assert holdout.past.example_count / shop_log.example_count == pytest.approx(0.8, abs=0.01)
    assert holdout.blending.example_count / holdout.validation.example_count == pytest.approx(
        2, 0.1
    )
