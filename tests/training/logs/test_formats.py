"""One small log, saved in every way, must always read the same."""

import gzip
import json
from compression import zstd
from datetime import datetime

import duckdb
import openpyxl
import pytest

from training.logs import LogError, LogOptions, read_log

HEADER = ["session_id", "item_id", "timestamp"]
ROWS = [
    ["b", "007", "2024-03-14 10:00:00"],
    ["a", "Café, noir", "2024-03-14 09:00:00"],
    ["b", "1.10", "2024-03-14 10:01:00"],
    ["a", "1234567890123456789", "2024-03-14 09:05:00"],
]
SESSIONS = [["Café, noir", "1234567890123456789"], ["007", "1.10"]]
TIMES = [1710406800, 1710407100, 1710410400, 1710410460]


def text(separator=",", header=HEADER, end="\n"):
    rows = [[f'"{cell}"' if "," in cell else cell for cell in row] for row in [header, *ROWS]]
    return "".join(separator.join(row) + end for row in rows)


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
NESTED = [
    {"session": name, "events": [{"aid": r[1], "ts": r[2]} for r in ROWS if r[0] == name]}
    for name in "ba"
]
FILES = {
    "commas": text(),
    "semicolons": text(";"),
    "tabs": text("\t"),
    "pipes": text("|"),
    "windows": "\ufeff" + text(end="\r\n"),
    "old mac": text(end="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 2),
    "no last line end": text().rstrip(),
    "empty rows": text(end="\n\n  \n,,\n"),
    "stray spaces": text(", ").replace("007", "\u00a0007 "),
    "trailing separator": text(end=",\n"),
    "padded title": "Clicks by session; March,,\n,,\n" + text(),
    "excel's sep line": "sep=;\n" + text(";"),
    "words": text(header=[" User Session", "Product ID ", "Event Time"]),
    "camel case": text(header=["SessionId", "SKU", "TS"]),
    "recbole": text("\t", ["session_id:token", "item_id:token", "timestamp:float"]),
    "gzip": gzip.compress(text().encode()),
    "zstd in two frames": zstd.compress(text().encode()[:50]) + zstd.compress(text().encode()[50:]),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "json array": json.dumps(RECORDS, indent=2),
    "a session a line": "\n".join(map(json.dumps, NESTED)),
    "inner objects": "\n".join(
        json.dumps({"session": {"id": s}, "product": {"id": i}, "ts": t}) for s, i, t in ROWS
    ),
}


def assert_is_the_log(log):
    assert list(log) == SESSIONS
    assert log.times.tolist() == TIMES
    assert log.reading["rejected"] == 0
    assert not log.reading["synthetic"]


@pytest.mark.parametrize("form", FILES)
def test_text_forms(read, form):
    assert_is_the_log(read(FILES[form]))


def test_parquet_under_a_name_that_looks_like_a_pattern(write, tmp_path):
    plain = tmp_path / "clicks.parquet"
    duckdb.execute(f"COPY (FROM '{write(text())}') TO '{plain}'")
    assert_is_the_log(read_log([plain.rename(tmp_path / "it's [1].bin")]))


def parquet(folder, item, session="1"):
    path = folder / "clicks.parquet"
    duckdb.execute(f"COPY (SELECT {session} AS session_id, {item} AS item_id) TO '{path}'")
    return path


@pytest.mark.parametrize(
    ("value", "item_id"),
    [
        ("70::DOUBLE", "70"),
        ("9007199254740991::DOUBLE", "9007199254740991"),
        ("16777215::FLOAT", "16777215"),
        ("100::DECIMAL(10, 2)", "100"),
        ("100::DECIMAL(38, 0)", "100"),
        ("1.10::DECIMAL(10, 2)", "1.10"),
        ("encode('café')", "café"),
        ("[encode('café')]", '["café"]'),
        (f"'{'a' * 32}'::UUID", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
    ],
)
def test_parquet_ids_are_what_the_site_would_send(tmp_path, value, item_id):
    assert list(read_log([parquet(tmp_path, value, session="unhex('ff00fe')")])) == [[item_id]]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("9007199254740993::DOUBLE", "rounded"),
        ("16777217::FLOAT", "rounded"),
        ("-1e18::DOUBLE", "rounded"),
        ("'nan'::DOUBLE", "no item id"),
        ("unhex('636166e9')", "not UTF-8"),
    ],
)
def test_parquet_ids_that_are_lost_are_rejected(tmp_path, value, reason):
    with pytest.raises(LogError, match=reason):
        read_log([parquet(tmp_path, value)])


def test_json_numbers_as_ids(read):
    values = ["70.0", '"70.0"', "1" * 30, "9007199254740993.0", "1e21", "null"]
    log = read("".join(f'{{"session": 1, "item": {value}}}\n' for value in values))
    assert list(log) == [["70", "70.0", "1" * 30]]
    assert [rejection["count"] for rejection in log.reading["rejections"]] == [2, 1]


def test_a_workbook_is_read_sheet_by_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.title = "Notes"
    workbook.active.append(["Exported for the data team"])
    for name, rows in ("First", ROWS[:2]), ("Second", ROWS[2:]):
        sheet = workbook.create_sheet(name)
        for row in [["Clicks"], [], HEADER]:
            sheet.append(row)
        for session, item, moment in rows:
            sheet.append([session, item, datetime.fromisoformat(moment)])
    workbook.save(path := tmp_path / "clicks.xlsx")
    log = read_log([path])
    assert_is_the_log(log)
    assert log.reading["skipped"] == [f"{path} (sheet Notes)"]


def test_numbers_in_a_workbook_are_ids_unless_it_has_rounded_them(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["session", "sku"], [1, 42], [1, 1234567890123456789]]:
        workbook.active.append(row)
    workbook.save(path := tmp_path / "clicks.xlsx")
    log = read_log([path])
    assert list(log) == [["42"]]
    assert "rounded by a spreadsheet" in log.reading["rejections"][0]["reason"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(read, encoding):
    with pytest.raises(LogError, match="--encoding"):
        read(text().encode(encoding))
    assert_is_the_log(read(text().encode(encoding), encoding=encoding))


def test_an_id_stays_text_after_many_numbers(read):
    numbers = "".join(f"{n},{n}\n" for n in range(30_000))
    assert read(f"session,item\n{numbers}x,007\n").item_ids[-1] == "007"


def test_without_a_header_columns_are_given_by_number(read):
    headless = text().split("\n", 1)[1]
    with pytest.raises(LogError, match=r"1 'b', 2 '007'.*--session-column"):
        read(headless)
    assert_is_the_log(read(headless, session_column="1", item_column="2", time_column="3"))


def test_unknown_names_are_given_by_name_or_number(read):
    german = "Klicks im März\n" + text(";", ["Sitzung", "Artikel", "Zeit"])
    assert_is_the_log(
        read(german, session_column="sitzung", item_column="Artikel", time_column="Zeit")
    )
    assert_is_the_log(read(german, session_column="1", item_column="2", time_column="3"))


def test_a_mistyped_column_is_not_replaced_by_a_usual_one(read):
    with pytest.raises(LogError, match=r"no column 'tiem'.*--time-column"):
        read(text(), time_column="tiem")


def test_files_folders_and_globs_make_one_log(write, tmp_path):
    header, *rows = text().splitlines(keepends=True)
    first = write(header + "".join(rows[:2]), "logs/1.csv")
    write(gzip.compress((header + "".join(rows[2:])).encode()), "logs/later/2.csv.gz")
    write(header, "logs/3.csv")
    write("half a file", "logs/.4.csv")
    readme = write("About these logs", "logs/README.md")
    for paths in [first.parent], [tmp_path / "**" / "[1-3].csv*"], [first, first.parent]:
        assert_is_the_log(read_log(paths))
    assert read_log([first.parent]).reading["skipped"] == [str(readme)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("session_id,item_id\n", "no rows beneath its header"),
        ("Dear colleague,\nhere is the log.\n", "no session column"),
        ("{broken\n", "not JSON Lines"),
        ('[{"session": 1, "item": 2}, {', "cannot be read"),
        (b"\x89PNG\r\n\x1a\n\x00\xff", "is not utf-8 text"),
        (b"PAR1 and no more", "cannot be read"),
        (b"PK\x03\x04 and no more", "cannot be read"),
        (FILES["gzip"][:-12], "cannot be read"),
        (zstd.compress(text().encode())[:-5], "cannot be read"),
    ],
)
def test_a_wrong_file_gets_one_sentence(read, content, message):
    with pytest.raises(LogError, match=message) as raised:
        read(content)
    assert "clicks.csv" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_wrong_path_or_encoding_is_named(tmp_path, write):
    with pytest.raises(LogError, match=r"no file or folder .*missing\.csv"):
        read_log([tmp_path / "missing.csv"])
    with pytest.raises(LogError, match="no CSV, Parquet"):
        read_log([tmp_path])
    with pytest.raises(LogError, match="no encoding 'ansi-ish'"):
        read_log([write(text())], LogOptions(encoding="ansi-ish"))
