import pytest

from app.storage import stock as stock_module
from app.storage.stock import Stock, TooManyOverrides


class Follower:
    def __init__(self):
        self.known, self.told = {}, 0

    def set_availability(self, overrides):
        self.known |= overrides
        self.told += len(overrides)


def test_another_worker_reads_everything_once_and_then_only_changes(storage):
    here, there, follower = Stock(storage.database), Stock(storage.database), Follower()
    many = {f"item {i}": i % 3 == 0 for i in range(2500)}
    storage.run(here.change(many))
    storage.run(there.catch_up())
    storage.run(there.attach(follower))
    assert follower.known == many

    storage.run(here.change({"item 1": True, "item 0": False}))
    storage.run(there.catch_up())
    storage.run(there.catch_up())

    assert follower.known == many | {"item 1": True, "item 0": False}
    assert follower.told == len(many) + 2


def test_changes_are_followed_after_redis_has_lost_its_data(storage):
    here, there, follower = Stock(storage.database), Stock(storage.database), Follower()
    storage.run(there.attach(follower))
    storage.run(there.change({"a": False, "b": False}))
    storage.redis.flushall()

    storage.run(here.change({"a": True}))
    storage.run(there.catch_up())

    assert follower.known == {"a": True, "b": False}


def test_items_can_sell_out_while_redis_is_full(storage):
    stock = Stock(storage.database)
    storage.fill()

    storage.run(stock.change({"a": False}))

    assert len(stock) == 1


def test_the_cap_refuses_new_items_but_not_changes(storage, monkeypatch):
    monkeypatch.setattr(stock_module, "MAX_OVERRIDES", 2)
    stock = Stock(storage.database)
    storage.run(stock.change({"a": False, "b": False}))
    storage.run(stock.change({"a": True}))

    with pytest.raises(TooManyOverrides, match="at most 2"):
        storage.run(stock.change({"c": False}))
