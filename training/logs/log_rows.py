"""Putting a click log's files into `rows`, with a column for each role."""

from dataclasses import replace

from training.logs.columns import Layout, find_columns
from training.logs.errors import LogError
from training.logs.rows import ITEM_FAULT, LoadedTable, Rows
from training.logs.text_table import TextTable, quoted

EXPORT_MARK, EXPORT_FORMATS = "nextclick_export", ("1", "2")

GROUPED_DIGITS = r"[1-9]\d{0,2}(?:[,. \x{27}\x{a0}\x{202f}]\d{3})+"  # as in 1,200
PAGE_EVENT = "(?i)(?:page|screen).?view|session.?start"
ITEM_VIEW = "(?i)view.?item|product.?view(?:ed)?|detail"

# A session id is only ever compared, so 64 bits of its digest stand in for it.
ROW = f"""
    md5_number_lower(coalesce(session, visitor)) AS session_key, item,
    plain_time(joined("date", "time")) AS seconds,
    CASE WHEN seconds IS NULL THEN joined("date", "time") END AS spelled,
    CASE WHEN regexp_full_match("order", '{GROUPED_DIGITS}')
        THEN regexp_replace("order", '\\D', '', 'g')::DOUBLE END AS grouped,
    coalesce(as_number("order"), grouped) AS position,
    -- Databases write 0 for no order, except where orders are the sessions, numbered from 0.
    CASE WHEN missing(order_id) OR order_id IN ('NA', 'None', '', '-') THEN NULL
        WHEN order_id <> '0' OR session = '0' THEN order_id END AS order_key,
    -- A view of a product that names no product is a fault; a log-in that names none is not.
    CASE WHEN exported OR unreadable IS NOT NULL OR NOT missing(item) THEN false
        WHEN has_other_events THEN regexp_full_match(type, '{ITEM_VIEW}') IS NOT TRUE
        ELSE regexp_full_match(type, '{PAGE_EVENT}') IS TRUE END AS about_no_item,
    CASE WHEN exported OR NOT (missing(type) OR about_no_item) THEN type END AS event_type,
    exported AND item IS NOT NULL AND session IS NOT NULL AS whole_export,
    whole_export AND (sent_by_mistake(item) OR sent_by_mistake(session)) AS placeholder,
    CASE WHEN NOT whole_export THEN coalesce(
        unreadable, {ITEM_FAULT},
        CASE WHEN coalesce(session, visitor) IN ('NA', 'None') THEN 'no session id' END,
        CASE WHEN footer(coalesce(session, visitor)) THEN 'a footer' END,
        id_fault(coalesce(session, visitor), 'session'),
        CASE WHEN has_order AND NOT coalesce(isfinite(position), false)
             THEN 'no number in the order column' END) END AS fault
"""


def insert_clicks(rows: Rows, layout: Layout, table: TextTable) -> LoadedTable:
    exported = _is_export(rows, table)
    if exported:  # column flags describe the shop's own files, never the exports
        layout = replace(layout, named={})
    platform = layout.platform(table.columns)
    chosen = layout.choose(table.name, table.columns, table.first_row or table.columns)
    cells = dict.fromkeys(layout.usual_names, "NULL::VARCHAR")
    cells |= {role: f"c{at}" if exported else f"trimmed(c{at})" for role, at in chosen.items()}
    repeats_header = " AND ".join(
        f"{cells[role]} = {quoted(table.columns[at])}" for role, at in chosen.items()
    )
    if platform.event_type and "type" not in chosen and "type" not in layout.named:
        cells["type"] = quoted(platform.event_type)
    if "session" in chosen and (within := find_columns(platform.session_within, table.columns)):
        session = cells["session"]
        cells["session"] = f"""CASE WHEN id_fault({session}, '') IS NULL
            THEN concat(trimmed(c{within[0]}), '/', {session}) ELSE {session} END"""
    roles = ", ".join(f'{cell} AS "{role}"' for role, cell in cells.items())
    rows.db.execute(
        f"""{"INSERT INTO rows" if rows.sources else "CREATE TABLE rows AS"}
        SELECT {len(rows.sources)} AS source, line, exported, {ROW} FROM (
            SELECT line, {roles}, coalesce(fault::VARCHAR,
                CASE WHEN {repeats_header} THEN 'the header again' END) AS unreadable,
                {"order" in chosen} AS has_order, {exported} AS exported,
                {platform.has_other_events} AS has_other_events
            FROM ({table.query}) WHERE NOT blank)"""
    )
    return LoadedTable(table, chosen, table.unparsed(), platform, exported)


def _is_export(rows: Rows, table: TextTable) -> bool:
    """Whether `events export` wrote it, in which case its ids are exactly as they were sent."""
    if EXPORT_MARK not in table.columns:
        return False
    [(version,)] = rows.db.execute(
        f"SELECT c{table.columns.index(EXPORT_MARK)} FROM ({table.query}) LIMIT 1"
    ).fetchall()
    if version not in EXPORT_FORMATS:
        raise LogError(
            f"{table.name} is an export in format {version}, and this nextclick reads "
            f"formats up to {EXPORT_FORMATS[-1]}; upgrade nextclick."
        )
    return True
