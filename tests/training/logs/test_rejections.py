import json

import pytest

from training.logs import LogError, TooManyBadRowsError


def lines_by_reason(log):
    rejections = log.reading["rejections"]
    return {each["reason"]: [place["line"] for place in each["lines"]] for each in rejections}


def test_every_bad_row_is_counted_with_its_line(read):
    lines = [
        "Clicks in March",
        "",
        "session,item,note",
        "s,a,fine",
        "s,b,too,many,cells",
        "",
        "s,,no item",
        's,c,"a "stray" quote"',
        "NULL,d,",
        "session,item,note",
        "s,1.23457E+18,",
        f"s,{'x' * 257},",
        "s,e",
        "Total,8,",
    ]
    log = read("\r\n".join(lines), max_rejected=1)
    assert list(log) == [["a", "e"]]
    assert log.reading["rejected"] == 8
    assert lines_by_reason(log) == {
        "more cells than the header": [5],
        "no item id": [7],
        "a stray quote": [8],
        "no session id": [9],
        "the header again": [10],
        "item id rounded by a spreadsheet or a float column, as in 1.2E+18": [11],
        "item id longer than 256 characters": [12],
        "a footer": [14],
    }


def test_bad_json_lines_are_counted_with_their_line(read):
    session = json.dumps({"session": 1, "events": [{"aid": 1}, {}, {"aid": 3}]})
    log = read(f'{session}\n\n{session[:20]}\n{{"session": 2, "events": []}}\n')
    assert list(log) == [["1", "3"]]
    assert lines_by_reason(log) == {"not valid JSON": [3], "no item id": [1, 4]}


@pytest.mark.parametrize("later", ["s,c,fine", 's,c,"quoted"'])
def test_an_open_quote_cannot_swallow_the_rows_after_it(read, later):
    with pytest.raises(LogError, match="quote on line 4 that is never closed"):
        read(f'session,item,note\ns,a,1,2\ns,a,fine\ns,b,"oops\n{later}\ns,d,fine\n')


def test_a_quoted_line_break_is_part_of_its_cell(read):
    log = read('session,item,note\ns,a,"two\n\nlines"\ns,b,\n')
    assert list(log) == [["a", "b"]]
    assert log.reading["rejected"] == 0


def test_many_bad_rows_stop_the_run_unless_allowed(read):
    log = "session,item\n" + "s,a\n" * 90 + "s,\n" * 10
    with pytest.raises(TooManyBadRowsError, match=r"10 of 100 rows.*line 92.*--max-rejected"):
        read(log)
    assert read(log, max_rejected=0.1).reading["rejected"] == 10


def test_a_log_with_no_good_row_says_why(read):
    with pytest.raises(TooManyBadRowsError, match="no item id"):
        read("session,item,type\ns,,view\n")


def test_rows_of_unwanted_types_need_no_item(read):
    log = read("session,item,type\ns,a,view\n" + "s,,search\n" * 20, event_types=["view"])
    assert log.reading["rejected"] == 0
    assert log.reading["left_out"]["other_types"] == 20


def test_the_account_holds_no_session_id(read):
    log = read("session,item,time\nsecret,a,1710439509\nsecret,,1\nx,y,secret\nsecret,1,2,3\n")
    assert log.reading["rejected"] == 3
    assert "secret" not in json.dumps(log.reading)
