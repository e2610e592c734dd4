"""An event as Redis holds it: the JSON list [microseconds, item id, type]."""

from typing import Any

import orjson

from nextclick import Event


def untimed_record(event: Event) -> str:
    """The record without its opening, which the script writes once it has settled the time."""
    return orjson.dumps((event.item_id, event.type))[1:].decode()


def event_of(record: list[Any]) -> Event:
    microseconds, item_id, event_type = record
    return Event(item_id, event_type, microseconds)
