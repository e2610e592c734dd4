from fakeredis import FakeAsyncRedis

from app.export import export_events
from app.storage import deletions, event_log, keys
from app.storage.database import Database
from nextclick import Event
from tests.app.servers import exported_rows, wait_until


def test_deleting_sessions_that_do_not_exist_changes_nothing(storage):
    storage.configure(max_log_events=16)
    storage.append("real", *[Event("x")] * 16)
    storage.forget("first")
    before = {key: storage.redis.dump(key) for key in storage.redis.scan_iter()}

    storage.forget(*map(str, range(2000)))

    assert {key: storage.redis.dump(key) for key in storage.redis.scan_iter()} == before
    assert storage.run(event_log.lengths(storage.database)) == [16]


def test_an_expired_session_is_kept_out_of_exports_by_one_entry(storage, tmp_path):
    storage.append("other", *[Event("kept")] * 2500)  # More than one call can index.
    storage.append("expired", Event("private"))
    storage.redis.expire(keys.session(0, "expired"), 0)

    for _ in range(3):
        storage.forget("expired")

    assert storage.run(event_log.lengths(storage.database)) == [2502]
    assert export_events(tmp_path, storage.settings).forgotten == 1
    assert {row["item_id"] for row in exported_rows(tmp_path)} == {"kept"}


def test_the_index_holds_only_sessions_that_are_in_the_log(storage, tmp_path):
    def indexed():
        storage.run(deletions.update_indexes(storage.database))
        return storage.redis.zrange(keys.index(0), 0, -1)

    def is_alone_after_a_click(session_id):
        storage.append(session_id, Event("x"))
        return indexed() == [session_id]

    storage.configure(max_log_events=16)
    assert is_alone_after_a_click("pushed out")
    wait_until(lambda: is_alone_after_a_click("exported"))
    export_events(tmp_path, storage.settings)

    assert indexed() == []


def test_the_scripts_run_on_the_fakeredis_of_the_demo(storage):
    storage.database, real = (
        Database(FakeAsyncRedis(decode_responses=True, protocol=2), 5),
        storage.database,
    )
    storage.run(real.close())
    storage.run(storage.database.connect())
    storage.run(storage.database.check_again())
    storage.run(deletions.update_indexes(storage.database))
    storage.configure()

    storage.append("s", Event("b", event_id="e"), Event("a", None, 1_790_000_000_000_000))
    assert storage.items("s") == ["a", "b"]
    storage.forget("s", "nobody")
    assert storage.items("s") == []
    assert storage.run(event_log.lengths(storage.database)) == [3]
