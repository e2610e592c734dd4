"""How long jobs report on themselves, without knowing who is watching."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    def __call__[Step](self, steps: Iterable[Step], description: str, total: int) -> Iterable[Step]:
        """Yield `steps` unchanged, showing how many of `total` are done."""


def silent[Step](steps: Iterable[Step], description: str, total: int) -> Iterable[Step]:
    return steps
