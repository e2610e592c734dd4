"""Anyone can send events, so no few sessions or wrong clocks may decide what is learnt."""

from dataclasses import replace
from time import time

import numpy as np
import pytest

from model_store import ModelStore
from nextclick import Query, Recommender
from tests.app.servers import copy_store
from training.options import TrainOptions
from training.refresh import refresh
from training.sessions import Sessions
from training.train import train

COVISIT = TrainOptions(model="covisit")
HOUR = 3600


@pytest.fixture
def store(trained_store, tmp_path):
    return ModelStore(copy_store(trained_store, tmp_path))


def sent(sessions, start):
    """As the service's exports are read: a click a second, with ids that nobody has vouched for."""
    log = Sessions.from_lists(sessions)
    times = start + np.arange(len(log.clicks), dtype=float)
    return replace(log, times=times, unconfirmed=frozenset(log.item_ids))


def with_session(log, clicks, at):
    codes = [log.item_ids.index(item_id) for item_id in clicks]
    return replace(
        log,
        clicks=np.append(log.clicks, codes).astype(np.int32),
        offsets=np.append(log.offsets, log.offsets[-1] + len(codes)),
        times=np.append(log.times, at + np.arange(len(codes))),
    )


def rarest(log):
    return log.item_ids[int(np.argmin(np.where(log.clicks_per_item, log.clicks_per_item, 1e9)))]


def share_of_lists_with(item_id, store, log):
    lists = Recommender.load(store).recommend_batch([Query([each]) for each in log.item_ids])
    return np.mean([item_id in each.item_ids for each in lists])


@pytest.mark.parametrize("ahead", [5 * HOUR, -60], ids=["from the future", "dated today"])
def test_one_late_row_does_not_hide_the_true_clicks_that_follow(shop_log, tmp_path, ahead):
    store, end = ModelStore(tmp_path), shop_log.times.max()
    train(with_session(shop_log, ["sku-1"], time() + ahead), store, COVISIT)
    assert store.open().manifest.data.cutoff.timestamp() == pytest.approx(end, abs=1)
    before = store.open().manifest.data.events
    refresh(sent([["sku-1", "sku-2"]] * 30, end + 60), store)
    assert store.open().manifest.data.events == before + 60


def test_a_refresh_does_not_move_the_cutoff_to_a_late_row_either(store, shop_log):
    log = sent([["sku-1", "sku-2"]] * 30, shop_log.times.max() + 60)
    refresh(with_session(log, ["sku-1"], time() + 5 * HOUR), store)
    assert store.open().manifest.data.cutoff.timestamp() == pytest.approx(log.times.max(), abs=1)


def test_one_session_cannot_make_an_item_popular(store, shop_log):
    item = rarest(shop_log)
    assert refresh(sent([[item] * 500], time() - HOUR), store).promoted
    assert item not in Recommender.load(store).recommend([]).item_ids


@pytest.mark.parametrize("command", ["refresh", "train"])
def test_one_session_cannot_put_an_item_beside_every_other(store, shop_log, tmp_path, command):
    item, end = rarest(shop_log), shop_log.times.max()
    clicks = [each for other in shop_log.item_ids for each in (other, item)]
    if command == "refresh":
        assert refresh(sent([clicks], end + 60), store).promoted
    else:
        store = ModelStore(tmp_path / "new")
        assert train(with_session(shop_log, clicks, end + 60), store, COVISIT).promoted
    assert share_of_lists_with(item, store, shop_log) < 0.1


def test_an_unknown_id_is_learnt_only_once_several_sessions_have_sent_it(store, shop_log):
    sessions = [["sku-1", "typo"]] * 2 + [["sku-1", "launched"]] * 3
    refresh(sent(sessions, shop_log.times.max() + 60), store)
    listed = Recommender.load(store).recommend(["sku-1"], k=500).item_ids
    assert ("typo" in listed, "launched" in listed) == (False, True)


@pytest.mark.parametrize("from_visitors", [True, False])
def test_sessions_of_nothing_but_unknown_ids_leave_a_version_that_loads(
    store, shop_log, from_visitors
):
    log = sent([[f"{name}-{n}" for n in range(300)] for name in "ab"], shop_log.times.max() + 60)
    assert refresh(log if from_visitors else replace(log, unconfirmed=frozenset()), store).promoted
    assert Recommender.load(store).recommend(["sku-1"]).source == "model"
