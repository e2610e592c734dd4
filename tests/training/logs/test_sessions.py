"""How clicks become sessions."""

import gzip
import json
import random

import pytest

from training.logs import LogError, LogOptions, read_log
from training.sessions.cutoff import cutoff_of

T = 1_710_000_000


@pytest.mark.parametrize("seed", range(3))
def test_order_is_by_time_and_then_by_file_never_by_id(read, seed):
    rng = random.Random(seed)
    rows = [(rng.randrange(40), str(rng.randrange(30)), T + rng.randrange(20)) for _ in range(200)]
    sessions = {}
    for session, item, _ in sorted(rows, key=lambda row: row[2]):
        sessions[session] = [*sessions.pop(session, []), item]  # moves it to the end

    log = read("session,item,ts\n" + "".join(f"{s},{i},{t}\n" for s, i, t in rows))
    assert list(log) == list(sessions.values())
    assert log.item_ids == list(dict.fromkeys(item for session in log for item in session))


def test_without_times_the_file_is_the_order(read):
    log = read("session,item\n9,z\n1,y\n5,lone\n1,b\n9,a\n")
    assert list(log) == [["lone"], ["y", "b"], ["z", "a"]]
    assert log.times is None
    assert log.event_types is None


def test_an_order_column_outranks_times(read):
    log = read(f"session,item,ts,position\ns,c,{T},10\ns,a,{T + 5},1\ns,b,{T},9\n")
    assert list(log) == [["a", "b", "c"]]


@pytest.mark.parametrize(
    "numbers",
    [
        ("35", "1,200", "1,200,000"),
        ("35", "1.200", "1.200.000"),
        ("35", "1 200", "1'200'000"),
        ("1.200", "1.25", "35"),
    ],
)
def test_an_order_column_may_group_its_thousands_or_have_fractions(read, numbers):
    rows = [f"s;{item};{number}" for item, number in zip("abc", numbers, strict=True)]
    assert list(read("\n".join(["session;item;position", *reversed(rows)]))) == [["a", "b", "c"]]


def test_positions_that_repeat_only_break_ties(read):
    log = f"session,item,ts,position\ns,c,{T + 1},1\ns,b,{T},7\ns,a,{T},1\n"
    assert list(read(log)) == [["a", "b", "c"]]
    assert list(read(log, order_column="position")) == [["a", "c", "b"]]
    assert list(read(log, order_column="none")) == [["b", "a", "c"]]


def test_a_visitors_clicks_are_cut_at_an_idle_gap(read):
    minutes = [("v", "a", 0), ("v", "b", 30), ("w", "x", 40), ("v", "c", 61)]
    log = "visitorid,itemid,ts\n" + "".join(f"{v},{i},{T + 60 * m}\n" for v, i, m in minutes)
    assert list(read(log)) == [["a", "b"], ["x"], ["c"]]
    assert read(log).reading["sessions"] == 3
    assert list(read(log, session_gap=45)) == [["x"], ["a", "b", "c"]]


def test_a_session_id_is_preferred_and_cut_only_on_request(read):
    log = f"user_id,session_id,item_id,ts\nu,s,a,{T}\nu,t,b,{T + 1}\nu,s,c,{T + 7200}\n"
    assert list(read(log)) == [["b"], ["a", "c"]]
    assert list(read(log, session_gap=30)) == [["a"], ["b"], ["c"]]
    assert list(read(log, visitor_column="user_id")) == [["a", "b"], ["c"]]


TYPED = "session,item,event\ns,a,View\nt,x,view\ns,b,\nt,y,view\ns,c,remove\n"


def test_types_are_selected_in_any_case_and_untyped_events_count(read):
    log = read(TYPED, event_types=["view"])
    assert list(log) == [["a", "b"], ["x", "y"]]
    assert log.item_ids == ["a", "b", "x", "y"]
    assert log.event_types == ["View", "view"]
    assert (log.reading["events"], log.reading["kept"]["events"]) == (5, 4)
    assert read(TYPED).event_types == ["View", "view"]
    assert read(TYPED, type_column="none").event_types is None


def test_a_type_that_no_event_has_is_refused_with_the_choices(read):
    with pytest.raises(LogError, match="type click; choose from view"):
        read("session,item,event\ns,a,view\n", event_types=["click"])


def test_bots_are_left_out_and_counted(read):
    log = read("session,item\n" + "bot,x\n" * 1001 + "s,a\ns,b\n")
    assert list(log) == [["a", "b"]]
    assert log.item_ids == ["a", "b"]
    assert log.reading["left_out"] == {
        "other_types": 0,
        "removals_and_refunds": 0,
        "bot_sessions": 1,
        "bot_events": 1001,
    }
    with pytest.raises(LogError, match="--max-session-length"):
        read("session,item\ns,a\ns,b\ns,c\n", max_session_length=2)


def export(write, name, *events, version=1, day=1):
    lines = [
        {
            "session_id": session,
            "item_id": item,
            "timestamp": f"2024-06-{day:02}T00:00:00.{microsecond:06}Z",
            "event_type": kind,
            "nextclick_export": version,
        }
        for session, item, microsecond, kind in events
    ]
    content = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    return write(gzip.compress(content.encode()), f"exports/events-{name}.jsonl.gz").parent


def test_exports_keep_their_order_to_the_microsecond_and_their_ids_to_the_letter(write):
    export(write, "2", ("NA", "tie", 2, None), ("NA", "1E+18", 1, None))
    folder = export(write, "1", ("NA", " a ", 2, None))
    assert list(read_log([folder])) == [["1E+18", " a ", "tie"]]


def test_exports_join_a_log_that_needs_flags_of_its_own(write):
    own = write(f"Sitzung;Artikel;ts;type\ns;é;{T};view\ns;b;{T};cart\n".encode("cp1252"))
    folder = export(write, "1", ("t", "é", 1, None), ("t", "c", 2, "cart"), ("t", "d", 3, "view"))
    options = LogOptions(
        session_column="Sitzung", item_column="2", encoding="cp1252", event_types=["view"]
    )
    assert list(read_log([folder, own], options)) == [["é"], ["é", "d"]]


@pytest.mark.parametrize("own", ["session,item\ns,old\n", "session,item,time\ns,old,90\n"])
def test_a_log_without_dates_is_older_than_the_exports_which_give_the_cutoff(write, own):
    log = read_log([export(write, "1", ("t", "new", 1, None)), write(own)])
    assert list(log) == [["old"], ["new"]]
    assert log.times is None
    assert cutoff_of(log).isoformat() == "2024-06-01T00:00:00.000001+00:00"


def test_an_exported_session_ends_at_a_pause_and_the_shops_own_keeps_its_order(write):
    own = write(f"session,item,position,time\ns,second,2,{T}\ns,first,1,{T + 7200}\n")
    export(write, "1", ("cookie", "a", 1, None), ("cookie", "b", 2, None))
    folder = export(write, "2", ("cookie", "c", 1, None), day=20)
    assert list(read_log([own, folder])) == [["first", "second"], ["a", "b"], ["c"]]


def test_a_newer_export_is_refused_by_name(write):
    with pytest.raises(LogError, match=r"events-1\.jsonl\.gz is an export in format 3"):
        read_log([export(write, "1", ("s", "a", 1, None), version=3)])
