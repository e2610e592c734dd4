"""Turns a request into the arguments of a FastAPI route, by that route's own declared types."""

from functools import lru_cache
from typing import Any, get_args, get_type_hints
from urllib.parse import parse_qsl, unquote_to_bytes

from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError

from app import metrics
from app.api.access import ADMIN_KEY, KEY_PARAMETER
from app.api.refusals import invalid, invalid_fields

REPEATABLE = {"exclude", "category", "candidates"}
MAX_CACHED_QUERY_BYTES = 200


class Endpoint:
    """A route may take a path parameter, `options` (the query string, as a model) and `body`."""

    def __init__(self, route: APIRoute) -> None:
        assert route.methods
        (self.method,) = route.methods
        self.label = f"{self.method} {route.path}"
        self.handler = route.endpoint
        self.status = route.status_code or 200
        self.is_admin = any(needed.dependency is ADMIN_KEY for needed in route.dependencies)

        declared = get_type_hints(route.endpoint, include_extras=True)
        self._id_name = next(iter(route.param_convertors), None)
        self._id = TypeAdapter(declared[self._id_name]) if self._id_name else None
        self._body = TypeAdapter(declared["body"]) if "body" in declared else None
        self._options: type[BaseModel] | None = None
        if "options" in declared:
            self._options = get_args(declared["options"])[0]
        self.takes_body = self._body is not None
        # Nearly all requests carry one of a few short query strings, such as `k=20`.
        self._parse_common_query = lru_cache(maxsize=256)(self._parse_query)

        self._seconds = metrics.REQUEST_SECONDS.labels(self.label)
        self._successes = metrics.REQUESTS.labels(self.label, self.status)

    def read_url(self, raw_id: bytes, query: bytes) -> tuple[dict[str, Any], str]:
        """The arguments that the URL holds, and its API key."""
        arguments: dict[str, Any] = {}
        if self._id and self._id_name:
            try:
                # As bytes, so that what is not UTF-8 is refused and two ids never become one.
                arguments[self._id_name] = self._id.validate_python(unquote_to_bytes(raw_id))
            except ValidationError as error:
                raise invalid_fields(error, "path", self._id_name) from None
        is_short = len(query) <= MAX_CACHED_QUERY_BYTES
        options, key = (self._parse_common_query if is_short else self._parse_query)(query)
        if options is not None:
            arguments["options"] = options
        return arguments, key

    def read_body(self, body: bytes) -> Any:
        assert self._body
        try:
            return self._body.validate_json(body)
        except ValidationError as error:
            raise invalid_fields(error, "body") from None

    def record(self, status: int, seconds: float) -> None:
        self._seconds.observe(seconds)
        if status == self.status:
            self._successes.inc()
        else:
            metrics.REQUESTS.labels(self.label, status).inc()

    def _parse_query(self, query: bytes) -> tuple[BaseModel | None, str]:
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise invalid("The query string must be UTF-8", "query") from None
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in REPEATABLE:
                fields.setdefault(name, []).append(value)
            else:
                fields[name] = value
        key = fields.pop(KEY_PARAMETER, "")
        try:
            return self._options.model_validate(fields) if self._options else None, key
        except ValidationError as error:
            raise invalid_fields(error, "query") from None
