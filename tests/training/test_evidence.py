"""Anyone can send events, so no few sessions or wrong clocks may decide what is learnt."""

import json
from dataclasses import replace
from time import time

import numpy as np
import pytest

from model_store import ModelStore
from nextclick import Query, Recommender
from tests.app.servers import copy_store
from training.logs import read_log
from training.options import TrainOptions
from training.refresh import refresh
from training.sessions import Sessions, cutoff
from training.train import train

COVISIT = TrainOptions(model="covisit")
HOUR = 3600


@pytest.fixture
def store(covisit_store, tmp_path):
    return ModelStore(copy_store(covisit_store, tmp_path))


@pytest.fixture
def network_store(trained_store, tmp_path):
    return ModelStore(copy_store(trained_store, tmp_path))


@pytest.fixture
def read_files(tmp_path):
    """Reads the shop's own log with an export of (session id, item id, time) events."""

    def read_files(own, events):
        rows = (
            {"session_id": s, "item_id": i, "ts": t, "nextclick_export": 1} for s, i, t in events
        )
        files = {"export.jsonl": map(json.dumps, rows)}
        if own is not None:
            clicks = zip(own.session_of_click, own.clicks, own.times, strict=True)
            lines = (f"{session},{own.item_ids[code]},{at}" for session, code, at in clicks)
            files["own.csv"] = ["session,item,time", *lines]
        for name, lines in files.items():
            (tmp_path / name).write_text("\n".join(lines))
        return read_log([tmp_path / name for name in files])

    return read_files


def backdated(session_id, item_ids):
    """One request's events, dated so that the reader cuts them into sessions of three."""
    now = time()
    return [(session_id, item, now - n // 3 * 1860 - n % 3) for n, item in enumerate(item_ids)]


def learnt(store):
    return store.open().manifest.data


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
    assert learnt(store).cutoff.timestamp() == pytest.approx(end, abs=1)
    before = learnt(store).events
    refresh(sent([["sku-1", "sku-2"]] * 30, end + 60), store)
    assert learnt(store).events == before + 60


def test_a_refresh_does_not_move_the_cutoff_to_a_late_row_either(store, shop_log):
    log = sent([["sku-1", "sku-2"]] * 30, shop_log.times.max() + 60)
    refresh(with_session(log, ["sku-1"], time() + 5 * HOUR), store)
    assert learnt(store).cutoff.timestamp() == pytest.approx(log.times.max(), abs=1)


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
    network_store, shop_log, from_visitors
):
    store = network_store
    log = sent([[f"{name}-{n}" for n in range(300)] for name in "ab"], shop_log.times.max() + 60)
    assert refresh(log if from_visitors else replace(log, unconfirmed=frozenset()), store).promoted
    assert Recommender.load(store).recommend(["sku-1"]).source == "model"


@pytest.mark.parametrize("command", ["refresh", "train"])
def test_backdating_does_not_make_many_visitors_of_one(store, shop_log, read_files, command):
    rare, before = rarest(shop_log), learnt(store)
    popular = Recommender.load(store).recommend([], k=100).item_ids
    events = backdated("a", ["junk"] * 500) + backdated("b", [rare] * 500)
    events += backdated("c", [each for item in popular for each in (item, "junk", rare)])
    if command == "refresh":
        assert refresh(read_files(None, events), store).promoted
    else:
        assert train(read_files(shop_log, events), store, COVISIT).promoted
    engine = Recommender.load(store)
    assert "junk" not in list(engine.item_ids)
    assert rare not in engine.recommend([]).item_ids
    assert share_of_lists_with(rare, store, shop_log) < 0.1
    assert learnt(store).cutoff == before.cutoff


def test_one_early_event_neither_hides_the_days_before_it_nor_counts_twice(
    shop_log, tmp_path, read_files
):
    store, (old, new) = ModelStore(tmp_path / "store"), shop_log.split(2800)
    new = new.keep_clicks(new.times > old.times.max())
    train(old, store, COVISIT)
    before, event = learnt(store), [("first", "sku-1", time() - 5)]
    for own, added in [(None, 1), (None, 1), (new, 1 + len(new.clicks))]:
        assert refresh(read_files(own, event), store).promoted
        assert learnt(store).events == before.events + added
    assert learnt(store).cutoff.timestamp() == pytest.approx(new.times.max(), abs=1)
    assert train(shop_log, store, COVISIT).promoted


def test_small_logs_in_a_row_move_the_cutoff_once_they_add_up(store):
    before, start = learnt(store), time() - HOUR
    for batch in range(2):
        assert learnt(store).cutoff == before.cutoff
        log = sent([["sku-1", "sku-2"]] * 15, start + 60 * batch)
        assert refresh(log, store).promoted
    manifest = store.open().manifest
    assert manifest.data.cutoff.timestamp() == pytest.approx(log.times.max(), abs=1)
    assert manifest.settings.clock.now == pytest.approx(log.times.max(), abs=1)
    assert manifest.data.events == before.events + 60


def test_strays_too_many_to_list_are_counted_when_the_traffic_catches_up(store, monkeypatch):
    monkeypatch.setattr(cutoff, "MAX_STRAYS", 5)
    before, log = learnt(store).events, sent([["sku-1", "sku-2"]] * 30, time() - HOUR)
    for sessions, counted in [(2, 4), (2, 4), (10, 4), (30, 60)]:
        refresh(log.split(sessions)[0], store)
        assert learnt(store).events == before + counted
