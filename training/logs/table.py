"""A file of any format, seen as rows of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field


@dataclass
class Table:
    name: str
    columns: Sequence[str]
    """Empty strings if there is no header."""
    query: str
    """Gives `line`, `blank`, `fault` (why the row is unreadable) and the cells `c0`, `c1`, ..."""
    first_row: Sequence[str] = ()
    """Stands in for a missing header in messages."""
    header_line: int | None = None
    synthetic: bool = False
    unparsed: Callable[[], dict[int, str]] = field(default=dict)
    """After the query has run: the lines that it neither gave nor counted in `line`, and why."""


def quoted(text: object) -> str:
    """An SQL string literal, for the places where DuckDB takes no parameter."""
    return "'" + str(text).replace("'", "''") + "'"
