"""JSON Lines, flat or with one session a line, and plain JSON arrays."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from duckdb import DuckDBPyConnection

from training.logs.columns import Layout, find_columns
from training.logs.errors import LogError
from training.logs.text_table import TextTable, float_text, quoted

Field = tuple[str, ...]


def json_table(
    db: DuckDBPyConnection, name: str, copy: Path, layout: Layout, array: bool
) -> TextTable:
    """Fields of inner objects become columns such as `product.id`."""
    form = "format = 'array'" if array else "format = 'newline_delimited', ignore_errors = true"
    records = f"read_json_objects({quoted(copy)}, {form}) WITH ORDINALITY"
    fields = _survey(db, records)
    if not fields:
        raise LogError(f"{name} is not JSON Lines; write one whole JSON object on each line.")

    names = [".".join(field) for field in fields]
    platform = layout.platform(names)
    lists = [list(fields)[at] for at in find_columns(platform.item_list, names)]
    events = lists[0] if lists and fields[lists[0]] else _event_list(fields, layout)
    outer = [field for field in fields if field != events]
    inner = fields[events] if events else []
    values = f"json_extract(json, {_pointers(outer)})" if outer else "[]"
    rows = f"SELECT ordinality, json, {values} AS cells FROM {records}"
    if events:
        # A line without events stays as one row, so that it is reported.
        listed = f"json_extract(json, {_pointers([events])})[1] -> '$[*]'"
        rows = f"""SELECT ordinality, json, unnest(list_transform(
                       CASE WHEN len({listed}) > 0 THEN {listed} ELSE [NULL] END,
                       lambda event: coalesce(json_extract(event, {_pointers(inner)}),
                                              list_resize([]::JSON[], {len(inner)})) || cells
                   )) AS cells FROM ({rows})"""
    columns = [".".join(field) for field in inner + outer]
    values_of = [f"cells[{at + 1}]" for at in range(len(columns))]
    for at, field in enumerate(inner if lists else []):
        # An event with one item has its fields beside where the list would be.
        if (beside := (*lists[0][:-1], *field)) in outer:
            place = len(inner) + outer.index(beside)
            values_of[place] = f"coalesce({values_of[at]}, {values_of[place]})"
    for key, pairs in platform.parameters.items():
        if pairs in columns and key not in columns:
            columns.append(key)
            values_of.append(_parameter(values_of[columns.index(pairs)], key))
    cells = ", ".join(f"{_as_text(value)} AS c{at}" for at, value in enumerate(values_of))
    query = f"""SELECT ordinality AS line, json::VARCHAR IS NOT DISTINCT FROM '{{}}' AS blank,
        CASE WHEN json IS NULL THEN 'not valid JSON' END AS fault, {cells} FROM ({rows})"""
    return TextTable(name, columns, query, has_numbers=True)


def _parameter(pairs: str, key: str) -> str:
    """SQL for a value in a list such as `[{"key": "a", "value": {"int_value": 1}}]`."""
    listed = f"json_extract({pairs}, '$[*]')"
    pair = f"list_filter({listed}, lambda pair: (pair ->> 'key') = {quoted(key)})[1]"
    values = f"json_extract({pair}, '$.value.*')"
    return f"list_filter({values}, lambda value: value::VARCHAR <> 'null')[1]"


def _as_text(value: str) -> str:
    """SQL for a JSON value as text. Strings and whole numbers of any length stay as written."""
    return f"""CASE WHEN regexp_matches({value}, '^-?\\d+[.eE]')
        THEN {float_text(f"try_cast({value} AS DOUBLE)")} ELSE {value} ->> '$' END"""


def _survey(db: DuckDBPyConnection, records: str) -> dict[Field, list[Field]]:
    """Map each field that any record has to the fields of the objects that it lists, if any."""
    structures = db.execute(
        f"""SELECT json_structure(json) FROM {records} WHERE starts_with(json, '{{')
            GROUP BY 1 ORDER BY min(ordinality)"""
    ).fetchall()
    fields: dict[Field, list[Field]] = {}
    for (structure,) in structures:
        for field, shape in _fields(json.loads(structure)):
            inner = fields.setdefault(field, [])
            if isinstance(shape, list) and isinstance(shape[0], dict):
                inner += [found for found, _ in _fields(shape[0]) if found not in inner]
    return fields


def _fields(structure: object, parent: Field = ()) -> Iterator[tuple[Field, object]]:
    if isinstance(structure, dict):
        for key, shape in structure.items():
            yield from _fields(shape, (*parent, key))
    elif parent:
        yield parent, structure


def _event_list(fields: dict[Field, list[Field]], layout: Layout) -> Field | None:
    """The list of objects that holds the item ids, unless the line itself does."""

    def has_items(among: Iterable[Field]) -> bool:
        return "item" in layout.match([".".join(field) for field in among])

    lists = [] if has_items(fields) else [field for field in fields if fields[field]]
    return max(lists, key=lambda field: has_items(fields[field]), default=None)


def _pointers(fields: list[Field]) -> str:
    escaped = ("".join(f"/{k.replace('~', '~0').replace('/', '~1')}" for k in f) for f in fields)
    return f"[{', '.join(map(quoted, escaped))}]"
