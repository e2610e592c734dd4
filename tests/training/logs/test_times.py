from datetime import UTC, datetime

import pytest

from training.logs import LogError

MOMENT = datetime(2024, 3, 14, 18, 5, 9, tzinfo=UTC).timestamp()
MIDNIGHT = datetime(2024, 3, 14, tzinfo=UTC).timestamp()
SPELLINGS = {
    "2024-03-14 18:05:09": MOMENT,
    "2024-03-14T18:05:09.250Z": MOMENT + 0.25,
    "2024-03-14T20:05:09+02:00": MOMENT,
    "2024-03-14 13:05:09 -0500": MOMENT,
    "2024-03-14 18:05:09 UTC": MOMENT,
    "2024-03-14 18:05:09,5": MOMENT + 0.5,
    "2024-03-14 6:05:09 PM": MOMENT,
    "2024-03-14": MIDNIGHT,
    "1710439509": MOMENT,
    "1710439509,25": MOMENT + 0.25,
    "1.710439509e9": MOMENT,
    "1710439509250": MOMENT + 0.25,
    "1710439509250000": MOMENT + 0.25,
    "1710439509250000000": MOMENT + 0.25,
    "14/03/2024 18:05:09": MOMENT,
    "14.03.2024, 18:05": MOMENT - 9,
    "14-03-24 18:05:09": MOMENT,
    "3/14/2024 6:05:09 PM": MOMENT,
    "3/14/24 12:00 am": MIDNIGHT,
    "2024/03/14 18:05:09": MOMENT,
    "2024年3月14日 18:05:09": MOMENT,
    "14-Mar-24": MIDNIGHT,
    "Thu, 14 Mar 2024 18:05:09 GMT": MOMENT,
    "14/Mar/2024:19:05:09 +0100": MOMENT,
    "March 14, 2024 6:05 PM": MOMENT - 9,
    "20240314": MIDNIGHT,
    "202403141805": MOMENT - 9,
    "20240314180509": MOMENT,
    "45365.75": MIDNIGHT + 18 * 3600,
}


def log_of(*times):
    return "session;item;time\n" + "".join(f"s;{n};{time}\n" for n, time in enumerate(times))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(read, spelling):
    assert read(log_of(spelling)).times[0] == pytest.approx(SPELLINGS[spelling], rel=0, abs=1e-3)


def test_one_row_settles_the_order_of_day_and_month_for_all(read):
    day_first = read(log_of("02/03/2024", "03/02/2024", "13/04/2024"))
    assert list(day_first) == [["1", "0", "2"]]
    assert day_first.reading["date_order"] == "day-first"
    assert list(read(log_of("02/03/2024", "03/02/2024", "04/13/2024"))) == [["0", "1", "2"]]


def test_an_unsettled_order_is_asked_for(read):
    log = log_of("02/03/2024", "03/02/2024")
    with pytest.raises(LogError, match=r"'02/03/2024'.*--date-order"):
        read(log)
    assert list(read(log, date_order="day-first")) == [["1", "0"]]
    assert list(read(log, date_order="month-first")) == [["0", "1"]]


def test_both_orders_in_one_log_stop_the_run(read):
    with pytest.raises(LogError, match="'13/04/2024' has the day first but '04/13/2024'"):
        read(log_of("13/04/2024", "04/13/2024"))


def test_a_date_column_and_a_clock_column_are_joined(read):
    assert read("Session,SKU,Date,Time\ns,a,14/03/2024,18:05:09\n").times.tolist() == [MOMENT]


def test_small_numbers_are_a_clock_of_their_own(read):
    log = read(log_of(30, 0, 45000, 2.5))
    assert list(log) == [["1", "3", "0", "2"]]
    assert log.times.tolist() == [0, 2.5, 30, 45000]


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        ("", "no time"),
        ("yesterday", "an unreadable time"),
        ("2024-02-30 10:00:00", "an unreadable time"),
        ("14/03/2024 soon", "an unreadable time"),
        ("0", "an unreadable time"),
        ("1970-01-01", "an unreadable time"),
        ("1.71044E+12", "an unreadable time"),
        ("2199-01-01", "a time in the future"),
    ],
)
def test_a_bad_time_rejects_its_row(read, time, reason):
    log = read(log_of("1710439509", time))
    assert list(log) == [["0"]]
    assert log.reading["rejections"][0]["reason"] == reason
