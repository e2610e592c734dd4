"""Times, however they are spelled, as epoch seconds. One without a zone is taken as UTC."""

from collections.abc import Sequence

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from training.logs.errors import LogError
from training.logs.options import DateOrder

EARLIEST = 1e8  # 1973; anything before it is a placeholder, such as 0 or 0001-01-01

TIME_MACROS = rf"""
CREATE MACRO plausible(seconds) AS CASE WHEN seconds BETWEEN {EARLIEST} AND 1e10 THEN seconds END;
CREATE MACRO as_number(text) AS try_cast(replace(text, ',', '.') AS DOUBLE);
CREATE MACRO from_iso(text) AS plausible(epoch(try_cast(text AS TIMESTAMPTZ)));
CREATE MACRO from_epoch(number) AS plausible(number / CASE
    WHEN number < 1e11 THEN 1 WHEN number < 1e14 THEN 1e3 WHEN number < 1e17 THEN 1e6 ELSE 1e9 END);
CREATE MACRO joined(day, clock) AS CASE WHEN day IS NULL THEN clock
    WHEN regexp_matches(clock, '^\d\d?:\d\d') THEN day || ' ' || clock
    ELSE coalesce(clock, day) END;
-- The spellings that cannot be mistaken. 1.4E+09 is a time that a spreadsheet has rounded,
-- and 202403140900 is a date with its hour and minute.
CREATE MACRO plain_time(text) AS CASE
    WHEN text[5] = '-' THEN from_iso(text)
    WHEN NOT regexp_matches(text, '^(?:\d[.,]?\d{{0,5}}[eE]|(?:19|20)\d{{10}}$)')
        THEN from_epoch(as_number(text))
END;

-- What follows a date: an optional clock of 12 or 24 hours, and an optional zone.
CREATE MACRO with_clock(day, clock) AS CASE WHEN clock.whole <> '' OR clock.rest = '' THEN from_iso(
    day || ' ' || CASE upper(clock.half)
        WHEN 'A' THEN try_cast(clock.hour AS INT) % 12
        WHEN 'P' THEN try_cast(clock.hour AS INT) % 12 + 12
        ELSE coalesce(try_cast(clock.hour AS INT), 0) END
    || ':' || coalesce(nullif(clock.minute, ''), '00')
    || ':' || coalesce(nullif(replace(clock.second, ',', '.'), ''), '00')
    || regexp_replace(clock.rest, '^(?:GMT|UTC)?([+-])|^([A-Z]\w)', ' \1\2').replace(' +', '+')
        .replace(' -', '-')) END;
CREATE MACRO clock_of(text) AS regexp_extract(text,
    '^[,\sT]*((\d\d?)[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?[\s\x{{202f}}]*(?:([AaPp])\.?[Mm]\.?)?)?'
    || '\s*(.*)$', ['whole', 'hour', 'minute', 'second', 'half', 'rest']);
CREATE MACRO full_year(year) AS CASE WHEN length(year) = 2 THEN '20' || year ELSE year END;
CREATE MACRO month_number(name) AS list_position(['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul',
    'aug', 'sep', 'oct', 'nov', 'dec'], lower(name));
"""

# Each distinct time that `plain_time` could not read is tried with the day and the month first.
SPELLINGS = r"""
CREATE TABLE spellings AS
WITH split AS (
    SELECT spelled, as_number(spelled) AS number,
        regexp_extract(spelled, '^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(.*)$',
                       ['first', 'second', 'year', 'rest']) AS digits,
        regexp_extract(spelled, '^(\d{4})[./年-](\d\d?)[./月-](\d\d?)日?(.*)$',
                       ['year', 'month', 'day', 'rest']) AS sortable,
        regexp_extract(spelled,
                       '^(?:\pL+,? )?(\d\d?)[ /-](\pL{3})\pL*\.?,?[ /-](\d{4}|\d\d):?(.*)$',
                       ['day', 'month', 'year', 'rest']) AS british,
        regexp_extract(spelled, '^(?:\pL+,? )?(\pL{3})\pL*\.? (\d\d?),? (\d{4})(.*)$',
                       ['month', 'day', 'year', 'rest']) AS american
    FROM (SELECT DISTINCT spelled FROM rows WHERE spelled IS NOT NULL)
), parts AS (
    SELECT spelled, number, digits, clock_of(
            concat(digits.rest, sortable.rest, british.rest, american.rest)) AS clock,
        CASE WHEN sortable.year <> ''
                THEN concat_ws('-', sortable.year, sortable.month, sortable.day)
            WHEN british.year <> ''
                THEN full_year(british.year) || '-' || month_number(british.month) || '-'
                    || british.day
            ELSE american.year || '-' || month_number(american.month) || '-' || american.day
        END AS day
    FROM split
)
SELECT spelled, number,
    coalesce(with_clock(day, clock), CASE WHEN length(spelled) IN (8, 12, 14) THEN plausible(
        epoch(try_strptime(spelled, ['%Y%m%d', '%Y%m%d%H%M', '%Y%m%d%H%M%S']))) END) AS certain,
    with_clock(concat_ws('-', full_year(digits.year), digits.second, digits.first), clock)
        AS "day-first",
    with_clock(concat_ws('-', full_year(digits.year), digits.first, digits.second), clock)
        AS "month-first"
FROM parts
"""
SERIAL_DAYS = "number BETWEEN 32874 AND 54789"  # how spreadsheets count 1990 to 2050


def read_times(texts: Sequence[str], order: DateOrder | None) -> NDArray[np.float64]:
    """Epoch seconds for the texts of one column, and NaN for those that are no time."""
    if not texts:
        return np.zeros(0)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute(f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; {TIME_MACROS}")
        db.register("texts", {"text": np.array(texts, object)})
        # DuckDB takes a zone only after seconds, which Merchant Center leaves out.
        db.execute(
            r"""CREATE TABLE rows AS SELECT false AS exported, CASE WHEN text[5] = '-' THEN
                    from_iso(regexp_replace(text, '(T\d\d:\d\d)([Z+-])', '\1:00\2')) END AS seconds,
                CASE WHEN seconds IS NULL THEN text END AS spelled
                FROM (SELECT text::VARCHAR AS text FROM texts)"""
        )
        settle_spellings(db, order)
        query = """SELECT coalesce(rows.seconds, spelled_times.seconds, 'nan') AS seconds
            FROM rows LEFT JOIN spelled_times USING (spelled) ORDER BY rows.rowid"""
        return np.asarray(db.execute(query).fetchnumpy()["seconds"], np.float64)


def settle_spellings(db: DuckDBPyConnection, order: DateOrder | None) -> DateOrder | None:
    """Make `spelled_times(spelled, seconds)` for `rows`; return the order of dates, if any."""
    db.execute(SPELLINGS)
    [(only_day_first, only_month_first, either, dated, serial)] = db.execute(
        f"""SELECT min(spelled) FILTER ("day-first" IS NOT NULL AND "month-first" IS NULL),
            min(spelled) FILTER ("month-first" IS NOT NULL AND "day-first" IS NULL),
            min(spelled) FILTER ("day-first" <> "month-first"),
            count(coalesce(certain, "day-first", "month-first"))
                + (SELECT count(seconds) FROM rows WHERE NOT exported),
            avg(({SERIAL_DAYS})::INT) > 0.75 FROM spellings"""
    ).fetchall()
    ask = "say which with --date-order day-first or --date-order month-first"
    if order is None and only_day_first and only_month_first:
        raise LogError(
            f"The time {only_day_first!r} has the day first but {only_month_first!r} has the "
            f"month first; mend the file, or {ask}."
        )
    if order is None and (only_day_first or only_month_first):
        order = "day-first" if only_day_first else "month-first"
    if order is None and either:
        raise LogError(f"The time {either!r} could have the day or the month first; {ask}.")

    if serial:
        numbers = f"CASE WHEN {SERIAL_DAYS} THEN round((number - 25569) * 86400, 3) END"
    elif dated:
        numbers = "NULL"
    else:  # a clock with an origin of its own, such as the start of the log
        numbers = f"CASE WHEN number >= 0 AND number < {EARLIEST} THEN number END"
    db.execute(
        f"""CREATE TABLE spelled_times AS SELECT spelled,
            coalesce(certain, "{order or "day-first"}", {numbers}) AS seconds FROM spellings"""
    )
    return order
