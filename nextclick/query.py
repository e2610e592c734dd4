"""What the engine is asked."""

from collections.abc import Iterable, Sequence
from typing import Any

from nextclick.events import Event
from nextclick.options import DEFAULT_OPTIONS, ListOptions, QueryError


class Query:
    """One request for a list, in the shop's own item ids."""

    __slots__ = "events", "options", "taken"

    def __init__(
        self,
        clicks: Iterable[Event | str | int],
        options: ListOptions = DEFAULT_OPTIONS,
        **keywords: Any,
    ) -> None:
        """`clicks` are events or item ids, oldest first. `keywords` are fields of `ListOptions`."""
        if isinstance(clicks, str):
            raise QueryError(f"clicks must be a list, such as [{clicks!r}], not one string")
        self.events = [each if type(each) is Event else Event(str(each)) for each in clicks]
        self.options = options.overridden_by(ListOptions.of(**keywords)) if keywords else options
        self.taken: Sequence[str] = ()
        """What the page's other rails hold. Neither these nor their variants are listed."""
