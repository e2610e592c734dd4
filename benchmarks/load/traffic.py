"""Sessions from a click log, as HTTP requests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import orjson

from app.settings import Settings
from training.logs import read_log

MAX_CLICKS = Settings.model_fields["max_session_events"].default
VISITORS_AT_ONCE = 200
LAP = "~~~~~~~~"
"""Replaced by a new number each time that wrk starts a list again, so that writes stay new."""


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    body: Any = None

    def __bytes__(self) -> bytes:
        head = f"{self.method} {self.path} HTTP/1.1\r\nHost: localhost\r\n"
        if self.body is None:
            return f"{head}\r\n".encode()
        body = orjson.dumps(self.body)
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        return head.encode() + body


def latest_sessions(log: Path, limit: int) -> list[list[str]]:
    sessions = read_log([log])
    return [clicks[-MAX_CLICKS:] for clicks in sessions.split(max(len(sessions) - limit, 0))[1]]


def interleave(sessions: Sequence[Sequence[str]]) -> Iterator[tuple[int, int, str]]:
    """Every click as (session, position, item id), with many visitors browsing at once."""
    for first in range(0, len(sessions), VISITORS_AT_ONCE):
        together = sessions[first : first + VISITORS_AT_ONCE]
        for position, item_ids in enumerate(zip_longest(*together)):
            for session, item_id in enumerate(item_ids, first):
                if item_id is not None:
                    yield session, position, item_id


def read_list(session_id: str, parameters: str = "") -> Request:
    return Request("GET", f"/sessions/{session_id}/recommendations?k=20{parameters}")


def post_events(session_id: str, events: Any, wants_list: bool = False) -> Request:
    path = f"/sessions/{session_id}/events{'?k=20' if wants_list else ''}"
    return Request("POST", path, events)


def replay(sessions: Sequence[Sequence[str]], wants_list: bool) -> list[Request]:
    """One request a click, each with an event id, into sessions that start empty."""
    return [
        post_events(f"{LAP}-{session}", {"item_id": item_id, "event_id": str(position)}, wants_list)
        for session, position, item_id in interleave(sessions)
    ]
