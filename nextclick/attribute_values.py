"""Attribute names and values that arrive in a request, checked against the catalogue's kinds."""

from datetime import UTC, datetime
from difflib import get_close_matches
from math import isfinite
from typing import Any

from model_store.columns import Kind, Value
from model_store.feed import STANDARD_KINDS, WITHDRAWN
from nextclick.attributes import attribute_name, expand_categories, parse_price

MAX_TEXT, MAX_ENTRIES = 2000, 1000
RESERVED = {WITHDRAWN, "item_id", "score", "live_changes", "popularity", "idle_days"}
EXPECTED: dict[Kind, str] = {
    "number": "a number",
    "flag": "true or false",
    "date": "a date in ISO 8601",
    "text": f"a text of at most {MAX_TEXT:,} characters",
    "list": f"a list of at most {MAX_ENTRIES:,} texts",
}


def checked_name(given: str) -> str:
    """Any name can be an attribute, so a misspelt `available` would otherwise pass unnoticed."""
    name = attribute_name(given)
    if not name or name in RESERVED:
        raise ValueError("cannot be the name of an attribute")
    if (alike := get_close_matches(name, STANDARD_KINDS, 1, 0.87)) and alike != [name]:
        raise ValueError(f"is too like {alike[0]!r} to be another attribute")
    return name


def checked_value(name: str, kind: Kind, value: Any) -> Value:
    """The value as an item holds it."""
    if kind != "list":
        return checked_term(name, kind, value)
    entries = value if isinstance(value, list) else [value]
    if len(entries) > MAX_ENTRIES:
        raise ValueError(f"must be {EXPECTED[kind]}")
    texts = [str(checked_term(name, "text", entry)) for entry in entries]
    return (
        expand_categories(texts) if name == "categories" else [*dict.fromkeys(filter(None, texts))]
    )


def checked_term(name: str, kind: Kind, value: Any) -> Value:
    """One number, flag, date or text. A list's entries are texts."""
    match kind, value:
        case "flag", bool():
            return value
        case _, bool():
            pass
        case "number", int() | float() if abs(value) < 1e300 and isfinite(value):
            return float(value) if abs(value) > 2**53 else value
        case "number", str() if name.endswith("price"):
            return parse_price(value)
        case "date", str():
            moment = datetime.fromisoformat(value)
            if 1 < moment.year < 9999:
                return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()
        case "text" | "list", str() | int() if len(str(value)) <= MAX_TEXT:
            return str(value)
    raise ValueError(f"must be {EXPECTED['text' if kind == 'list' else kind]}")
