"""Turns a request into the arguments of a route, by that route's own declared types."""

from functools import lru_cache
from typing import Any, get_args, get_type_hints
from urllib.parse import parse_qsl

from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.routing import BaseRoute

from app import metrics
from app.api.access import KEY_PARAMETER, Level
from app.api.refusals import invalid, invalid_fields
from app.api.schemas import MAX_VALUES
from nextclick.options import is_list

MAX_CACHED_QUERY_BYTES = 200
MAX_QUERY_PARAMETERS = 8000  # A URL of 64 KB cannot hold as many that are valid.


class Endpoint:
    """A handler may take path parameters, `options` (the query string), `body` and `is_admin`."""

    def __init__(self, route: BaseRoute, level: Level) -> None:
        if not isinstance(route, APIRoute) or not route.methods or len(route.methods) > 1:
            raise TypeError(f"{route} must be declared on a `Routes` itself, for one method.")
        (self.method,) = route.methods
        self.path = route.path
        self.level = level
        self.handler = route.endpoint
        self.status = route.status_code or 200

        declared = get_type_hints(route.endpoint, include_extras=True)
        self._ids = [(name, TypeAdapter(declared[name])) for name in route.param_convertors]
        self._body = TypeAdapter(declared["body"]) if "body" in declared else None
        self.asks_if_admin = "is_admin" in declared
        self.takes_body = self._body is not None
        self._options: type[BaseModel] | None = None
        if "options" in declared:
            self._options = get_args(declared["options"])[0]
            fields = self._options.model_fields
            self._repeatable = {
                field.validation_alias or name
                for name, field in fields.items()
                if is_list(field.annotation)
            }
        # Nearly all requests carry one of a few short query strings, such as `k=20`.
        self._read_common_query = lru_cache(maxsize=256)(self._read_query)

        self._label = f"{self.method} {route.path}"
        if level is not Level.OPEN:
            self._seconds = metrics.REQUEST_SECONDS.labels(self._label)
            self._successes = metrics.REQUESTS.labels(self._label, self.status)

    def read(self, ids: list[bytes], query: bytes, body: bytes) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        for (name, adapter), value in zip(self._ids, ids, strict=True):
            try:
                # As bytes, so that what is not UTF-8 is refused and two ids never become one.
                arguments[name] = adapter.validate_python(value)
            except ValidationError as error:
                raise invalid_fields(error, "path", name) from None
        if self._options:
            is_short = len(query) <= MAX_CACHED_QUERY_BYTES
            read_query = self._read_common_query if is_short else self._read_query
            arguments["options"] = read_query(query)
        if self._body:
            if len(body) > MAX_VALUES and _has_too_many_values(body):
                raise invalid(f"Invalid JSON: it must hold at most {MAX_VALUES} values", "body")
            try:
                arguments["body"] = self._body.validate_json(body)
            except ValidationError as error:
                raise invalid_fields(error, "body") from None
        return arguments

    def record(self, status: int, seconds: float) -> None:
        if self.level is Level.OPEN:
            return
        self._seconds.observe(seconds)
        if status == self.status:
            self._successes.inc()
        else:
            metrics.REQUESTS.labels(self._label, status).inc()

    def _read_query(self, query: bytes) -> BaseModel:
        assert self._options
        if query.count(b"&") >= MAX_QUERY_PARAMETERS:
            raise invalid(f"There must be at most {MAX_QUERY_PARAMETERS} parameters", "query")
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise invalid("The query string must be UTF-8", "query") from None
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in self._repeatable:
                fields.setdefault(name, []).append(value)
            elif name != KEY_PARAMETER:
                fields[name] = value
        try:
            return self._options.model_validate(fields)
        except ValidationError as error:
            raise invalid_fields(error, "query") from None


def _has_too_many_values(body: bytes) -> bool:
    """Count a JSON text's values by its punctuation, for a fraction of the cost of parsing it."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * MAX_VALUES:  # A value has at most two, and so has its name.
        return True
    outside_strings = b"".join(unescaped.split(b'"')[::2])
    return sum(map(outside_strings.count, b",[{")) > MAX_VALUES
