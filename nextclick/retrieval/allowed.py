"""The items among which a search may choose."""

from collections.abc import Callable
from typing import Any

from model_store.arrays import Items, holds


class Allowed:
    def __init__(self, items: Items, everything: bool = False) -> None:
        self.items = items
        """Sorted and distinct. Each has a vector."""
        self.everything = everything
        self._forms: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self.items)

    def keep(self, items: Items) -> Items:
        """0 in place of those that are not allowed."""
        return items if self.everything else items * holds(self.items, items)

    def as_form[Form](self, convert: Callable[[Items], Form]) -> Form:
        """The set as one retriever needs it, such as a bitmap, made once."""
        if convert not in self._forms:
            self._forms[convert] = convert(self.items)
        form: Form = self._forms[convert]
        return form
