"""Loading feeds into a store, against plain dictionaries."""

from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model_store import ModelStore, StoreError
from model_store.changes import Change
from nextclick.catalogue import Catalogue
from tests.feeds import feed_of

VALUES = {
    "available": st.booleans(),
    "price": st.sampled_from([0, 2.5, 7]),
    "brand": st.sampled_from(["acme", "東京", "a\0"]),
    "tags": st.lists(st.sampled_from("xyz"), min_size=1, unique=True),
}
item_ids = st.sampled_from("abcde")
files = st.dictionaries(item_ids, st.fixed_dictionaries({}, optional=VALUES), min_size=1)
patches = st.sampled_from(list(VALUES)).flatmap(
    lambda name: st.tuples(st.just("patch"), item_ids, st.just(name), VALUES[name])
)
steps = st.lists(st.tuples(st.just("load"), files, st.booleans()) | patches, max_size=7)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(steps)
def test_the_latest_word_on_each_field_wins(steps):
    fed, live, withdrawn, changes = {}, {}, set(), []
    with TemporaryDirectory() as folder:
        feeds = ModelStore(folder).feeds
        for step in steps:
            if step[0] == "patch":
                live[step[1:3]] = step[3]
                changes.append(Change("item", *step[1:], feeds.stamp()))
                continue
            _, file, is_whole = step
            feeds.load(feed_of(file), is_whole=is_whole, force=True)
            columns, before = {name for item in file.values() for name in item}, fed
            fed = {
                key: it for key, it in fed.items() if key[0] not in file or key[1] not in columns
            }
            fed |= {(item, name): value for item in file for name, value in file[item].items()}
            live = {key: value for key, value in live.items() if fed.get(key) == before.get(key)}
            relisted = file.keys() if is_whole or "available" in columns else set()
            withdrawn = (set("abcde") if is_whole else withdrawn) - relisted
        catalogue = Catalogue(feeds.open())
        catalogue.changes.apply(changes)
        for item in "abcde":
            for name in VALUES:
                assert catalogue.value(item, name) == (fed | live).get((item, name))
            assert catalogue.as_served(item)["withdrawn"] == (item in withdrawn)


@pytest.fixture
def feeds(tmp_path):
    feeds = ModelStore(tmp_path).feeds
    feeds.load(feed_of({name: {"size": 38, "title": name} for name in "abcd"}), is_whole=True)
    return feeds


def test_a_load_says_what_it_adds_changes_and_withdraws(feeds):
    file = {"a": {"size": 38}, "b": {"size": 40}, "c": {"size": 38, "available": False}, "e": {}}
    found = feeds.load(feed_of(file), is_whole=True, dry_run=True)
    assert (found.added, found.withdrawn, found.sold_out, found.on_sale) == (1, 1, 1, 3)
    assert found.changed_attributes == {"size": 1, "available": 1}
    assert found.kept_attributes == ["title"]
    assert Catalogue(feeds.open()).title("a") == "a"


def test_a_forced_partial_file_may_give_an_attribute_as_another_kind(feeds):
    feeds.load(feed_of({"a": {"size": "M"}}), is_whole=False, force=True)
    assert [Catalogue(feeds.open()).value(item, "size") for item in "ab"] == ["M", "38"]


def test_a_damaged_feed_is_named_and_can_be_replaced(feeds, tmp_path):
    next(tmp_path.glob("catalogue/feeds/*/ids.values.npy")).write_bytes(b"")
    with pytest.raises(StoreError, match=r"ids\.values\.npy.*--force"):
        feeds.open()
    feeds.load(feed_of({"z": {}}), is_whole=True, force=True)
    assert list(feeds.open().item_ids) == ["", "z"]


def test_old_feeds_do_not_pile_up(feeds, tmp_path):
    for size in range(6):
        feeds.load(feed_of({"a": {"size": size}}), is_whole=False)
    assert len(list(tmp_path.glob("catalogue/feeds/*"))) == 3
