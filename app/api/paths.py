"""Finds the route that a path names."""

from collections import defaultdict
from urllib.parse import unquote_to_bytes

type Shape = tuple[bytes | None, ...]
"""A path's segments, with None in the place of each parameter."""


class PathTable[Target]:
    """A path is split before it is decoded, so that an id can hold an encoded slash.

    Nothing else is normalised: `.`, `..` and the empty string are segments like any other.
    """

    def __init__(self) -> None:
        self._by_shape: dict[Shape, dict[str, Target]] = {}
        self._parameter_places: dict[int, list[list[int]]] = defaultdict(list)

    def add(self, method: str, template: str, target: Target) -> None:
        shape = tuple(None if part[:1] == "{" else part.encode() for part in template.split("/"))
        by_method = self._by_shape.setdefault(shape, {})
        if method in by_method:
            raise ValueError(f"{method} {template} is declared twice.")
        by_method[method] = target
        places = [place for place, segment in enumerate(shape) if segment is None]
        known = self._parameter_places[len(shape)]
        if places not in known:
            known.append(places)
            known.sort(key=len)  # A fixed segment wins over a parameter in the same place.

    def find(self, raw_path: bytes) -> tuple[dict[str, Target], list[bytes]]:
        """The path's targets by method, which may be none, and its decoded parameters."""
        segments = raw_path.split(b"/")
        choices = self._parameter_places.get(len(segments), ())
        if choices and b"%" in raw_path:
            segments = [unquote_to_bytes(segment) for segment in segments]
        for places in choices:
            shape: list[bytes | None] = [*segments]
            for place in places:
                shape[place] = None
            if by_method := self._by_shape.get(tuple(shape)):
                return by_method, [segments[place] for place in places]
        return {}, []
