"""How a log or a catalogue was read, in words, for the command line and the report."""

from collections.abc import Iterator, Sequence
from typing import Any

Fact = tuple[str, str]
NAMES_SHOWN = 8


def describe_log(reading: dict[str, Any]) -> Iterator[Fact]:
    yield from _sources(reading)
    yield "Read", _sizes(reading)
    if reading["synthetic"]:
        yield "Origin", "a synthetic shop"
    if reading["period"]:
        start, end = (moment[:16].replace("T", " ") for moment in reading["period"])
        order = f", dates read {reading['date_order']}" if reading["date_order"] else ""
        yield "Period", f"{start} to {end} UTC{order}"
    else:
        yield "Period", "unknown; where there are no times, the order of the file stands for them"
    if reading["session_gap"]:
        yield "Sessions", f"cut after {reading['session_gap']:g} idle minutes"
    if reading["event_types"]:
        yield "Types", _some([f"{name} {n:,}" for name, n in reading["event_types"].items()])
    yield from _rejections(reading)
    # Versions that 0.1.0 stored have neither of these two counts.
    if duplicates := reading.get("duplicates"):
        yield "Overlap", f"{_count(duplicates, 'duplicate row')} dropped, so each event counts once"
    if placeholders := reading.get("placeholders"):
        yield "Left out", f"{_count(placeholders, 'exported event')} with a placeholder for an id"
    left_out = reading["left_out"]
    if left_out["other_types"]:
        yield "Left out", f"{_count(left_out['other_types'], 'event')} of types not asked for"
    if left_out["bot_sessions"]:
        bots = _count(left_out["bot_sessions"], "session")
        yield "Left out", f"{bots} of bot length, with {_count(left_out['bot_events'], 'event')}"
    if any(left_out.values()):
        yield "Kept", _sizes(reading["kept"])


def describe_catalogue(reading: dict[str, Any]) -> Iterator[Fact]:
    yield from _sources(reading)
    notes = {
        "categories": "categories",
        "without_text": "without text",
        "unavailable": "unavailable",
        "shortened": "with their text shortened",
        "repeated": "repeated rows merged",
    }
    noted = [f"{reading[key]:,} {note}" for key, note in notes.items() if reading[key]]
    yield "Read", ", ".join([_count(reading["items"], "item"), *noted])
    if "clicked" in reading:
        total = reading["clicked"] + reading["unlisted"]
        yield "Covers", f"{reading['clicked']:,} of the log's {_count(total, 'item')}"
    yield from _rejections(reading)


def _sources(reading: dict[str, Any]) -> Iterator[Fact]:
    by_columns: dict[str, list[str]] = {}
    for source in reading["files"]:
        columns = ", ".join(f"{role}: {name}" for role, name in source["columns"].items())
        below_a_title = (source["header_line"] or 1) > 1
        header = f" (header on line {source['header_line']})" if below_a_title else ""
        by_columns.setdefault(columns, []).append(source["file"] + header)
    for columns, files in by_columns.items():
        yield "Files" if files[1:] else "File", _some(files)
        yield "Columns", columns
    if reading["skipped"]:
        yield "Not read", _some(reading["skipped"])


def _rejections(reading: dict[str, Any]) -> Iterator[Fact]:
    if not reading["rejections"]:
        yield "Rejected", "no rows"
    for rejection in reading["rejections"]:
        places = [
            f"{place['line']} of {place['file']}" if reading["files"][1:] else str(place["line"])
            for place in rejection["lines"]
        ]
        more = ", ..." if rejection["count"] > len(places) else ""
        lines = f"{'lines' if places[1:] else 'line'} {', '.join(places)}{more}"
        yield "Rejected", f"{_count(rejection['count'], 'row')}: {rejection['reason']} ({lines})"


def _sizes(counts: dict[str, Any]) -> str:
    return ", ".join(_count(counts[f"{noun}s"], noun) for noun in ("event", "session", "item"))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _some(names: Sequence[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
