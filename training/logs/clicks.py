"""Reading click logs into sessions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from training.logs.columns import LOG_NAMES, Layout
from training.logs.errors import LogError
from training.logs.options import LogOptions
from training.logs.ordering import Clicks
from training.logs.overlap import find_duplicates
from training.logs.rows import ITEM_FAULT, LoadedTable, Rows, workspace
from training.logs.text_table import quoted
from training.logs.times import TIME_MACROS, settle_spellings
from training.sessions import Sessions
from training.sessions.period import period_of

VISITOR_GAP_MINUTES = 30.0
MAX_EVENT_TYPES = 200

GROUPED_DIGITS = r"[1-9]\d{0,2}(?:[,. \x{27}\x{a0}\x{202f}]\d{3})+"  # as in 1,200

# A session id is only ever compared, so 64 bits of its digest stand in for it.
ROW = f"""
    md5_number_lower(coalesce(session, visitor)) AS session_key, item,
    plain_time(joined("date", "time")) AS seconds,
    CASE WHEN seconds IS NULL THEN joined("date", "time") END AS spelled,
    CASE WHEN regexp_full_match("order", '{GROUPED_DIGITS}')
        THEN regexp_replace("order", '\\D', '', 'g')::DOUBLE END AS grouped,
    coalesce(as_number("order"), grouped) AS position,
    CASE WHEN exported OR NOT missing(type) THEN type END AS event_type,
    exported AND item IS NOT NULL AND session IS NOT NULL AS whole_export,
    whole_export AND (missing(item) OR missing(session)) AS placeholder,
    CASE WHEN NOT whole_export THEN coalesce(
        unreadable, {ITEM_FAULT},
        CASE WHEN coalesce(session, visitor) IN ('NA', 'None') THEN 'no session id' END,
        CASE WHEN footer(coalesce(session, visitor)) THEN 'a footer' END,
        id_fault(coalesce(session, visitor), 'session'),
        CASE WHEN contains(roles, 'order') AND NOT coalesce(isfinite(position), false)
             THEN 'no number in the order column' END) END AS fault
"""


def read_log(paths: Sequence[str | Path], options: LogOptions | None = None) -> Sessions:
    """Read files, folders and globs as one log. `.reading` accounts for every row."""
    options = options or LogOptions()
    with workspace() as rows:
        rows.db.execute(TIME_MACROS)
        rows.load(paths, _layout(options), options.encoding, ROW)
        date_order = settle_spellings(rows.db, options.date_order)
        types = _event_types(rows)
        selected = _selected(types, options.event_types)
        unwanted = [] if options.event_types is None else sorted(types.keys() - selected)
        not_clicks, placeholders = _judge_rows(rows, unwanted)
        report = rows.report("judged", options.max_rejected)
        steps = _positions_are_steps(rows)
        arrays = _sorted_clicks(rows, types, options, steps)
        item_ids = rows.db.execute("SELECT item FROM items ORDER BY code").fetchnumpy()["item"]
        exported = rows.db.execute("SELECT item FROM rows GROUP BY item HAVING bool_and(exported)")
        unconfirmed = frozenset(item for (item,) in exported.fetchall())
        synthetic = any(source.table.synthetic for source in rows.sources)
    if not len(item_ids):
        lacks = "only placeholder ids" if placeholders else "no rows beneath its header"
        raise LogError(f"{report['files'][0]['file']} has {lacks}.")

    file, keys = arrays.pop("source"), arrays.pop("key")
    clicks = Clicks(**arrays)
    duplicate = find_duplicates(clicks, keys, file, rows.sources, steps)
    copies = np.bincount(clicks.kind[duplicate], minlength=len(types) + 1)[1:].tolist()
    types = {name: types[name] - count for name, count in zip(types, copies, strict=True)}
    del arrays, keys  # a large log needs their memory for the steps below
    clicks, file = clicks[~duplicate], file[~duplicate]

    # The service has ended an exported session after a pause, however long its id lives on.
    cut = np.array([source.exported or _is_cut(source, options) for source in rows.sources])
    gap = (options.session_gap or VISITOR_GAP_MINUTES) if cut.any() else None
    if gap:
        clicks.cut_at_gaps(cut[file], gap * 60)

    counts = {"events": len(clicks.item), "sessions": len(clicks.lengths()), "items": len(item_ids)}
    clicks, left_out = _filtered(clicks, types, selected, options)
    left_out["other_types"] += not_clicks
    sessions = clicks.as_sessions(np.asarray(item_ids), list(types))
    reading = counts | report | {
        "event_types": dict(islice(types.items(), MAX_EVENT_TYPES)),
        "duplicates": int(duplicate.sum()),
        "placeholders": placeholders,
        "left_out": left_out,
        "kept": {
            "events": len(sessions.clicks),
            "sessions": len(sessions),
            "items": len(sessions.item_ids),
        },
        "period": _period(sessions),
        "date_order": date_order,
        "session_gap": gap,
        "synthetic": synthetic,
    }  # fmt: skip
    return replace(sessions, event_types=selected or None, unconfirmed=unconfirmed, reading=reading)


def _layout(options: LogOptions) -> Layout:
    flags = {role: getattr(options, f"{role}_column", None) for role in LOG_NAMES}
    named = {role: name for role, name in flags.items() if name is not None}
    if options.time_column == "none":
        named["date"] = "none"
    required = [("session", "visitor"), ("item",)]
    return Layout(LOG_NAMES, required, "--{role}-column", "--encoding", named)


def _event_types(rows: Rows) -> dict[str, int]:
    """Each type as the log spells it, with its count, the commonest first."""
    types = rows.db.execute(
        """SELECT event_type, count(*) FILTER (fault IS NULL), bool_and(exported) FROM rows
           WHERE event_type IS NOT NULL AND NOT placeholder
           GROUP BY 1 ORDER BY 2 DESC, 1"""
    ).fetchall()
    if sum(not exported for _, _, exported in types) > MAX_EVENT_TYPES:
        raise LogError(
            f"The type column has over {MAX_EVENT_TYPES} values, so it cannot hold event types; "
            "name the right one with --type-column, or give --type-column none."
        )
    return {name: count for name, count, _ in types}


def _selected(types: dict[str, int], wanted: Sequence[str] | None) -> list[str]:
    if wanted is None:
        return sorted(name for name, count in types.items() if count)
    folded = {name.casefold() for name in wanted}
    return sorted({*wanted, *(name for name in types if name.casefold() in folded)})


def _judge_rows(rows: Rows, unwanted: list[str]) -> tuple[int, int]:
    """Make the view `judged`, and count the two kinds of bad row that are not held against a log.

    A row of a type that was not asked for, such as a search, is no worse for having no item.
    Any visitor can put placeholder ids into the exports, so those must never stop a run.
    """
    timed = [number for number, source in enumerate(rows.sources) if _has_times(source)]
    # 1,200 and 1.200 are whole numbers, unless another row shows that the column has fractions.
    fractions = "FROM rows WHERE grouped IS NULL AND position % 1 <> 0 AND fault IS NULL LIMIT 1"
    position = "position" if rows.db.execute(fractions).fetchall() else "grouped, position"
    rows.db.execute(
        f"""CREATE VIEW all_rows AS
            SELECT rows.rowid AS row, source, line, session_key, item, event_type,
                exported, placeholder,
                coalesce({position}) AS position,
                coalesce(rows.seconds, spelled_times.seconds) AS moment,
                coalesce(fault, CASE
                    WHEN moment > epoch(now()) + 2 * 86400 THEN 'a time in the future'
                    WHEN moment IS NOT NULL OR NOT list_contains({timed}::INT[], source) THEN NULL
                    WHEN missing(spelled) THEN 'no time' ELSE 'an unreadable time' END) AS fault
            FROM rows LEFT JOIN spelled_times USING (spelled)"""
    )
    spared = f"fault IS NOT NULL AND list_contains({_texts(unwanted)}, event_type) IS TRUE"
    rows.db.execute(
        f"""CREATE VIEW judged AS FROM all_rows WHERE NOT (placeholder OR {spared});
        CREATE VIEW good AS FROM judged WHERE fault IS NULL"""
    )
    [(not_clicks, placeholders)] = rows.db.execute(
        f"SELECT count(*) FILTER ({spared} AND NOT placeholder), count(*) FILTER (placeholder) "
        "FROM all_rows"
    ).fetchall()
    return not_clicks, placeholders


def _has_times(source: LoadedTable) -> bool:
    return "time" in source.chosen or "date" in source.chosen


def _is_cut(source: LoadedTable, options: LogOptions) -> bool:
    """Whether pauses end the sessions of one of the shop's own files."""
    return _has_times(source) and bool(options.session_gap or "visitor" in source.chosen)


def _positions_are_steps(rows: Rows) -> bool:
    """Whether there is an order column in which no two clicks of a session share a number.

    Places on a page are shared. Copies of one row do not count as two clicks.
    """
    shared = """SELECT 1 FROM good WHERE position IS NOT NULL GROUP BY session_key, position
                HAVING min(hash(item, moment)) <> max(hash(item, moment)) LIMIT 1"""
    ordered = any("order" in source.chosen for source in rows.sources)
    return ordered and not rows.db.execute(shared).fetchall()


def _sorted_clicks(
    rows: Rows, types: dict[str, int], options: LogOptions, steps: bool
) -> dict[str, Any]:
    """The good rows as the arrays of `Clicks`, with each one's `source` and a hash as `key`."""
    rows.db.execute(
        """CREATE TABLE items AS SELECT item, (row_number() OVER () - 1)::INT AS code
           FROM (SELECT DISTINCT item FROM good)"""
    )
    # An order column outranks the times, unless sessions are to be cut at pauses in those.
    cut = any(_is_cut(source, options) for source in rows.sources)
    named = options.order_column not in (None, "none")
    leading = "position, " if (steps or named) and not cut else ""
    return rows.db.execute(
        f"""SELECT session_key AS session, code AS item, coalesce(moment, '-inf') AS seconds,
                row::UINTEGER AS row, source,
                coalesce(list_position({_texts(types)}, event_type), 0) AS kind,
                hash(session_key, code, kind, exported, seconds, position) AS key
            FROM good JOIN items USING (item)
            ORDER BY session, {leading}seconds, position, row"""
    ).fetchnumpy()


def _filtered(
    clicks: Clicks, types: dict[str, int], selected: list[str], options: LogOptions
) -> tuple[Clicks, dict[str, int]]:
    wanted = np.array([True, *(name in selected for name in types)])[clicks.kind]
    if not wanted.any():
        raise LogError(
            f"No event has the type {' or '.join(selected)}; "
            f"choose from {', '.join(types)} with --event-type."
        )
    clicks = clicks[wanted]
    lengths = clicks.lengths()
    bots = lengths > options.max_session_length
    if bots.all():
        raise LogError(
            f"Every session is longer than {options.max_session_length:,} clicks, as bots' are; "
            "check --session-column, or give --session-gap or a higher --max-session-length."
        )
    return clicks[np.repeat(~bots, lengths)], {
        "other_types": int((~wanted).sum()),
        "bot_sessions": int(bots.sum()),
        "bot_events": int(lengths[bots].sum()),
    }


def _period(log: Sessions) -> list[str] | None:
    if log.times is None or (period := period_of(log)) is None:
        return None
    ends = (datetime.fromtimestamp(seconds, UTC) for seconds in period)
    return [moment.isoformat(timespec="seconds") for moment in ends]


def _texts(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quoted, texts))}]::VARCHAR[]"
