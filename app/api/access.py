"""Who may call which route."""

from hmac import compare_digest

from fastapi import HTTPException, Request
from fastapi.security import APIKeyQuery, HTTPBearer

from app.api.refusals import Header, Refusal
from app.settings import Settings

KEY_PARAMETER = "api_key"

# These describe the keys in the OpenAPI document; `Access` enforces them.
API_KEY = HTTPBearer(scheme_name="api_key", description="NEXTCLICK_API_KEY, if it is set.")
API_KEY_IN_URL = APIKeyQuery(
    name=KEY_PARAMETER,
    scheme_name="api_key_in_url",
    description="The same key, for navigator.sendBeacon, which cannot set headers.",
)
ADMIN_KEY = HTTPBearer(scheme_name="admin_key", description="NEXTCLICK_ADMIN_KEY.")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._api_key = (settings.api_key or "").encode()
        self._admin_key = (settings.admin_key or "").encode()
        self._origins = {origin.encode() for origin in settings.cors_origins}

    def check_visitor(self, headers: list[Header], key_in_url: str) -> None:
        if self._api_key and not (
            compare_digest(_bearer(headers), self._api_key)
            or compare_digest(key_in_url.encode(), self._api_key)
        ):
            raise Refusal(401, "Send the API key as `Authorization: Bearer KEY`.")

    async def guard_visitor(self, request: Request) -> None:
        """`check_visitor` as a dependency, for routes that FastAPI serves itself."""
        try:
            self.check_visitor(request.headers.raw, request.query_params.get(KEY_PARAMETER, ""))
        except Refusal as refusal:
            raise HTTPException(refusal.status, refusal.detail) from None

    def check_admin(self, headers: list[Header]) -> None:
        if not self._admin_key:
            raise Refusal(403, "The admin routes are off. Set NEXTCLICK_ADMIN_KEY to use them.")
        if not compare_digest(_bearer(headers), self._admin_key):
            raise Refusal(401, "Send the admin key as `Authorization: Bearer KEY`.")

    def check_origin(self, headers: list[Header]) -> None:
        """Bodies are read whatever their type, for sendBeacon's sake, and a browser posts plain
        text to any site without asking it first. So CORS alone would not stop a foreign page.
        """
        sent = dict(headers)
        origin = sent.get(b"origin")
        if origin is None or origin in self._origins or b"*" in self._origins:
            return
        was_preflighted = sent.get(b"content-type", b"").startswith(b"application/json")
        is_own_page = sent.get(b"sec-fetch-site") == b"same-origin" or origin.partition(b"://")[
            2
        ] == sent.get(b"host")
        if not (was_preflighted or is_own_page):
            raise Refusal(403, "This origin is not in NEXTCLICK_CORS_ORIGINS.")


def _bearer(headers: list[Header]) -> bytes:
    scheme, _, key = dict(headers).get(b"authorization", b"").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else b""
