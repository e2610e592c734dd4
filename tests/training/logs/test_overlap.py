"""Each event counts once, however the files overlap, and real repeats stay."""

import json
import random
from datetime import UTC, datetime

import pytest

from training.logs import LogError, read_log
from training.logs.read_report import describe_log

T = 1_710_000_000
rng = random.Random(0)
EVENTS = [(f"s{n // 6}", f"i{n // 6 + rng.randrange(5)}", T + 617 * n // 3) for n in range(360)]
CLOCKS = {
    "exact": lambda seconds: f",{seconds}",
    "dates": lambda seconds: f",{datetime.fromtimestamp(seconds, UTC):%F}",
    "none": lambda seconds: "",
}


def text(events, clock="exact"):
    header = "session,item\n" if clock == "none" else "session,item,time\n"
    return header + "".join(f"{s},{i}{CLOCKS[clock](t)}\n" for s, i, t in events)


def exported(events):
    rows = ({"session_id": s, "item_id": i, "ts": t, "nextclick_export": 1} for s, i, t in events)
    return "\n".join(map(json.dumps, rows))


@pytest.fixture
def read_all(write):
    return lambda *files: read_log([write(file, f"{n}.txt") for n, file in enumerate(files)])


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("in_one_file", [False, True])
@pytest.mark.parametrize(
    ("parts", "duplicates"),
    [
        ([EVENTS, EVENTS], 360),
        ([EVENTS] * 3, 720),
        ([EVENTS[:200], EVENTS[100:]], 100),
        ([EVENTS[:200], EVENTS[200:]], 0),
    ],
)
def test_overlapping_parts_read_as_the_whole(read_all, clock, in_one_file, parts, duplicates):
    files = [text(part, clock) for part in parts]
    log = read_all("".join(files)) if in_one_file else read_all(*files)
    assert list(log) == list(read_all(text(EVENTS, clock)))
    assert (log.reading["events"], log.reading["duplicates"]) == (360, duplicates)
    assert ("Overlap" in dict(describe_log(log.reading))) == bool(duplicates)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_tiny_copy(read_all, clock):
    assert read_all(*[text(EVENTS[4:8], clock)] * 2).reading["events"] == 4


@pytest.mark.parametrize("clock", ["dates", "none"])
def test_repeats_across_files_stay_without_exact_times(read_all, clock):
    assert read_all(text(EVENTS[::2], clock), text(EVENTS[1::2], clock)).reading["events"] == 360


def test_a_double_click_stays(read_all):
    files = [text([*EVENTS, EVENTS[-1]])] * 2
    assert read_all(*files).reading["events"] == 361


@pytest.mark.parametrize("parts", [[EVENTS, EVENTS[::-1]], [sorted(EVENTS * 2)]])
def test_reordered_copies_need_exact_times(read_all, parts):
    assert read_all(*map(text, parts)).reading["duplicates"] == 360
    with pytest.raises(LogError, match=r"0\.txt.*without exact times"):
        read_all(*(text(part, "none") for part in parts))


def test_a_copy_does_not_demote_the_order_column(read_all):
    file = f"session,item,ts,position\ns,b,{T},2\ns,a,{T + 5},1\n"
    assert list(read_all(file, file)) == [["a", "b"]]


@pytest.mark.parametrize("rounded", [int, round])
def test_a_copy_in_whole_seconds_is_dropped(read_all, rounded):
    events = [(s, i, t + n % 4 / 4) for n, (s, i, t) in enumerate(EVENTS)]
    log = read_all(text(events[:300]), text((s, i, rounded(t)) for s, i, t in events[100:]))
    assert list(log) == list(read_all(text(EVENTS)))
    assert log.reading["duplicates"] == 200


@pytest.mark.parametrize(
    "copy",
    [text(EVENTS, "none"), text(EVENTS, "dates"), text((s, i, t + 3600) for s, i, t in EVENTS)],
    ids=["no times", "dates", "another zone"],
)
def test_a_copy_by_another_clock_stops_the_run(read_all, copy):
    with pytest.raises(LogError, match=r"repeats .* with other times or none"):
        read_all(text(EVENTS), copy)


def test_a_file_of_purchases_may_repeat_the_items_that_were_viewed(read_all):
    bought = [(s, i, t + 900) for s, i, t in EVENTS[::6]]
    assert read_all(text(EVENTS), text(bought)).reading["events"] == 420


def test_the_shops_log_overlaps_exports_timed_by_another_clock(read_all):
    log = read_all(text(EVENTS[:240]), exported((s, i, t + 0.7) for s, i, t in EVENTS[60:]))
    assert list(log) == list(read_all(text(EVENTS)))
    assert log.reading["duplicates"] == 180


@pytest.mark.parametrize(
    ("own", "differing"),
    [
        (text(EVENTS, "none"), "times"),
        (text((s, i, t + 3600) for s, i, t in EVENTS), "times"),
        (text((f"own-{s}", i, t) for s, i, t in EVENTS), "session ids"),
    ],
    ids=["no times", "another zone", "other ids"],
)
def test_exports_that_cannot_be_matched_stop_the_run(read_all, own, differing):
    with pytest.raises(LogError, match=f"with other {differing}"):
        read_all(own, exported(EVENTS))


def test_placeholders_in_exports_are_counted_and_never_stop_the_run(read_all):
    junk = [("s", "undefined", T), ("s", "[object Object]", T), ("null", "a", T)] * 50
    log = read_all(exported([*junk, ("s", "a", T)]))
    assert list(log) == [["a"]]
    assert (log.reading["placeholders"], log.reading["rejected"]) == (150, 0)


def test_a_shop_vouches_for_ids_that_visitors_cannot_send(read_all):
    ids = ["None", "nil", "${id}"]
    events = [("s", item_id, T + n) for n, item_id in enumerate([*ids, "NA", "none"])]
    assert list(read_all(text(events))) == [[*ids, "NA", "none"]]
    assert list(read_all(exported(events))) == [["NA", "none"]]
