"""Who may call which route."""

import re
from collections.abc import Callable
from enum import Enum
from hmac import compare_digest
from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Depends
from fastapi.security import APIKeyQuery, HTTPBearer

from app.api.refusals import PROBLEMS, Header, Refusal
from app.settings import Settings

KEY_PARAMETER = "api_key"
KEY_IN_QUERY = re.compile(rf"&{KEY_PARAMETER}=([^&]*)".encode())

# These describe the keys in the OpenAPI document; `Access` enforces them.
API_KEY = HTTPBearer(scheme_name="api_key", description="NEXTCLICK_API_KEY, if it is set.")
API_KEY_IN_URL = APIKeyQuery(
    name=KEY_PARAMETER,
    scheme_name="api_key_in_url",
    description="The same key, for navigator.sendBeacon, which cannot set headers.",
)
ADMIN_KEY = HTTPBearer(scheme_name="admin_key", description="NEXTCLICK_ADMIN_KEY.")


IsAdmin = Annotated[Callable[[], bool], Depends(lambda: None)]
"""A handler's parameter `is_admin`, which the dispatcher fills and the OpenAPI document omits."""


class Level(Enum):
    OPEN = "open"
    """Needs no key. Such a route is never shed, and is left out of the request metrics."""
    VISITOR = "visitors"
    ADMIN = "admin"


class Routes(APIRouter):
    """Routes of one access level. The dispatcher serves no other kind of router."""

    def __init__(self, level: Level, settings: Settings, *, include_in_schema: bool = True) -> None:
        keys: dict[Level, list[HTTPBearer | APIKeyQuery]] = {
            Level.OPEN: [],
            Level.VISITOR: [API_KEY, API_KEY_IN_URL] if settings.api_key else [],
            Level.ADMIN: [ADMIN_KEY],
        }
        super().__init__(
            tags=[level.value],
            dependencies=[Depends(key) for key in keys[level]],
            responses=None if level is Level.OPEN else PROBLEMS,
            include_in_schema=include_in_schema,
            generate_unique_id_function=lambda route: route.name,
        )
        self.level = level


class Access:
    def __init__(self, settings: Settings) -> None:
        self._api_key = (settings.api_key or "").encode()
        self._admin_key = (settings.admin_key or "").encode()
        self._origins = {origin.encode() for origin in settings.cors_origins}

    def check_key(self, level: Level, headers: list[Header], query: bytes) -> None:
        if level is Level.ADMIN:
            if not self._admin_key:
                raise Refusal(403, "The admin routes are off. Set NEXTCLICK_ADMIN_KEY to use them.")
            if not self.is_admin(headers):
                raise Refusal(401, "Send the admin key as `Authorization: Bearer KEY`.")
        elif level is not Level.OPEN and not self._admits_visitor(headers, query):
            raise Refusal(401, "Send the API key as `Authorization: Bearer KEY`.")

    def is_admin(self, headers: list[Header]) -> bool:
        return bool(self._admin_key) and compare_digest(_bearer(headers), self._admin_key)

    def check_origin(self, headers: list[Header]) -> None:
        """Bodies are read whatever their type, for sendBeacon's sake, and a browser posts plain
        text to any site without asking it first. So CORS alone would not stop a foreign page.
        """
        sent = dict(headers)
        origin = sent.get(b"origin")
        if origin is None or origin in self._origins or b"*" in self._origins:
            return
        was_preflighted = sent.get(b"content-type", b"").startswith(b"application/json")
        _, _, host = origin.partition(b"://")
        is_own_page = sent.get(b"sec-fetch-site") == b"same-origin" or host == sent.get(b"host")
        if not (was_preflighted or is_own_page):
            raise Refusal(403, "This origin is not in NEXTCLICK_CORS_ORIGINS.")

    def _admits_visitor(self, headers: list[Header], query: bytes) -> bool:
        key = self._api_key
        if not key or compare_digest(_bearer(headers), key) or self.is_admin(headers):
            return True
        # The query string is not parsed for a caller who may have no key. Nor is a value decoded
        # that is longer than the key would be with every byte escaped.
        found = KEY_IN_QUERY.search(b"&" + query)
        if found is None or len(found[1]) > 3 * len(key):
            return False
        return compare_digest(unquote_to_bytes(found[1].replace(b"+", b" ")), key)


def _bearer(headers: list[Header]) -> bytes:
    scheme, _, key = dict(headers).get(b"authorization", b"").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else b""
