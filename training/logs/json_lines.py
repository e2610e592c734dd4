"""JSON Lines, flat or with one session a line, and plain JSON arrays."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from training.logs.columns import Layout
from training.logs.errors import LogError
from training.logs.table import Table, quoted

Field = tuple[str, ...]


def json_table(db: DuckDBPyConnection, name: str, copy: Path, layout: Layout, array: bool) -> Table:
    """Fields of inner objects become columns such as `product.id`."""
    form = "format = 'array'" if array else "format = 'newline_delimited', ignore_errors = true"
    records = f"read_json_objects({quoted(copy)}, {form}) WITH ORDINALITY"
    [(structure,)] = db.execute(
        f"SELECT json_group_structure(json) FROM {records} WHERE starts_with(json, '{{')"
    ).fetchall()
    fields = dict(_fields(json.loads(structure or "{}") or {}))
    if not fields:
        raise LogError(f"{name} is not JSON Lines; write one whole JSON object on each line.")

    events = _event_list(fields, layout)
    outer = [field for field in fields if field != events]
    inner = list(dict(_fields(fields[events][0]))) if events else []
    values = f"json_extract_string(json, {_pointers(outer)})" if outer else "[]"
    rows = f"SELECT ordinality, json, {values} AS cells FROM {records}"
    if events:
        # A line without events stays as one row, so that it is reported.
        listed = f"json_extract(json, {_pointers([events])})[1] -> '$[*]'"
        rows = f"""SELECT ordinality, json, unnest(list_transform(
                       CASE WHEN len({listed}) > 0 THEN {listed} ELSE [NULL] END,
                       lambda event: coalesce(json_extract_string(event, {_pointers(inner)}),
                                              list_resize([]::VARCHAR[], {len(inner)})) || cells
                   )) AS cells FROM ({rows})"""
    columns = [".".join(field) for field in inner + outer]
    cells = ", ".join(f"cells[{at + 1}] AS c{at}" for at in range(len(columns)))
    query = f"""SELECT ordinality AS line, json::VARCHAR IS NOT DISTINCT FROM '{{}}' AS blank,
        CASE WHEN json IS NULL THEN 'not valid JSON' END AS fault, {cells} FROM ({rows})"""
    return Table(name, columns, query)


def _fields(structure: dict[str, Any], parent: Field = ()) -> Iterator[tuple[Field, Any]]:
    for key, shape in structure.items():
        if isinstance(shape, dict):
            yield from _fields(shape, (*parent, key))
        else:
            yield (*parent, key), shape


def _event_list(fields: dict[Field, Any], layout: Layout) -> Field | None:
    """The list of objects that holds the item ids, unless the line itself does."""
    if "item" in layout.match([".".join(field) for field in fields]):
        return None
    lists = {
        field: [".".join(inner) for inner, _ in _fields(shape[0])]
        for field, shape in fields.items()
        if isinstance(shape, list) and isinstance(shape[0], dict) and shape[0]
    }
    return max(lists, key=lambda field: "item" in layout.match(lists[field]), default=None)


def _pointers(fields: list[Field]) -> str:
    escaped = ("".join(f"/{k.replace('~', '~0').replace('/', '~1')}" for k in f) for f in fields)
    return f"[{', '.join(map(quoted, escaped))}]"
