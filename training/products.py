"""A row of the shop's catalogue."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Product:
    item_id: str
    title: str = ""
    description: str = ""
    categories: tuple[str, ...] = ()
    available: bool = True
