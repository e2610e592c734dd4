from app.export import export_events
from app.settings import Settings
from tests.app.servers import Server, exported_rows, ids, redis_cluster, wait_until

SESSIONS = [f"{{visitor}} {i}/é" for i in range(40)]


def test_two_replicas_share_a_cluster_through_a_failover(trained_store, tmp_path):
    with (
        redis_cluster(tmp_path) as pairs,
        Server(trained_store, tmp_path, redis_url=pairs[0][0].url) as one,
        Server(trained_store, tmp_path, redis_url=pairs[1][0].url) as two,
    ):
        sold_out, *items = ids(one.recommend("nobody", k=4))

        def click_everywhere(writer, reader, number):
            event = {"item_id": items[number], "event_id": number}
            for session_id in SESSIONS:
                wait_until(lambda: writer.post_events(session_id, event).is_success)  # noqa: B023
                wait_until(lambda: reader.recommend(session_id)["source"] == "model")  # noqa: B023
                assert reader.history(session_id) == items[: number + 1]

        click_everywhere(one, two, 0)
        assert all(primary.client.dbsize() > 1 for primary, _ in pairs)
        settings = Settings(redis_url=pairs[2][0].url)
        export_events(tmp_path / "out", settings)
        click_everywhere(two, one, 1)

        # Replication is asynchronous: what the replica has not received yet would be lost.
        primary, replica = pairs[0]
        sent = primary.client.info("replication")["master_repl_offset"]
        wait_until(lambda: replica.client.info("replication")["slave_repl_offset"] >= sent)
        primary.kill()

        assert any(one.recommend(session_id).get("degraded") for session_id in SESSIONS)
        click_everywhere(one, two, 1)  # Retries, which the promoted replica must recognise.
        click_everywhere(one, two, 2)
        assert replica.client.info("replication")["role"] == "master"
        one.set_available(False, sold_out)
        wait_until(lambda: sold_out not in ids(two.recommend("nobody")))

        export_events(tmp_path / "out", settings)
        found = [(row["session_id"], row["item_id"]) for row in exported_rows(tmp_path / "out")]
        assert sorted(found) == sorted((s, item) for s in SESSIONS for item in items)
        assert "visitor" not in one.log + two.log
