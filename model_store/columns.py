"""One attribute of every item of a feed. Row 0 is no item, and has no value."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, compress
from typing import Any, Literal, Self

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from model_store.arrays import END, Array, Items, Ragged

Kind = Literal["number", "flag", "date", "text", "list"]
type Value = float | bool | str | list[str]
"""A date is ISO 8601 text, with its zone."""


@dataclass(frozen=True, eq=False)
class Strings:
    """Distinct strings of any length, each with a code. Code 0 is the empty string."""

    text: Ragged
    hashes: Array
    """As `Names` hashes them, so that ids can be looked up here without being decoded."""
    by_hash: Items

    @classmethod
    def of(cls, encoded: Sequence[bytes]) -> Self:
        return cls._indexed(Ragged.of(encoded), _hashes(encoded))

    @classmethod
    def distinct(cls, encoded: Sequence[bytes]) -> tuple[Self, Items]:
        """Each string once, in the order given, and the code of every one.

        Sorting hashes is several times quicker than a dictionary of millions of strings.
        """
        hashes = _hashes(encoded)
        order = hashes.argsort()
        starts = np.flatnonzero(np.append(True, np.diff(hashes[order]) != 0))
        first = np.empty(len(order), np.int32)
        first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(order)))
        is_first = first == np.arange(len(first))
        codes = (is_first.cumsum(dtype=np.int32) - 1)[first]
        text = Ragged.of(compress(encoded, is_first.tolist()))
        return cls(text, hashes[is_first], codes[order[starts]]), codes

    @classmethod
    def _indexed(cls, text: Ragged, hashes: Array) -> Self:
        return cls(text, hashes, hashes.argsort().astype(np.int32))

    def __getitem__(self, code: int) -> bytes:
        return self.text[code].tobytes()

    def code_of(self, text: str) -> int:
        """0 if it is not among them."""
        encoded = text.encode(errors="surrogatepass")
        [code] = self.codes_by_hash(_hashes([encoded])).tolist()
        return int(code) if self[code] == encoded else 0

    def codes_by_hash(self, hashes: Array) -> Items:
        places = self.hashes.searchsorted(hashes, sorter=self.by_hash)
        codes: Items = self.by_hash.take(places, mode="clip")
        return codes * (self.hashes[codes] == hashes)

    def extended(self, more: Sequence[bytes]) -> Self:
        if not more:
            return self
        added, (values, offsets) = self.of(more), (self.text.values, self.text.offsets)
        offsets = np.append(offsets, offsets[-1] + added.text.offsets[1:])
        hashes = np.append(self.hashes, added.hashes)
        text = Ragged(np.append(values, added.text.values), offsets)
        return self._indexed(text, hashes)


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """Numbers, flags as 0 and 1, or dates as epoch seconds. NaN is no value."""

    kind: Kind
    values: Array

    def __getitem__(self, row: int) -> Value | None:
        number: float = self.values.item(row)
        if number != number:
            return None
        if self.kind == "date":
            return datetime.fromtimestamp(number, UTC).isoformat()
        if self.kind == "flag":
            return bool(number)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number

    def digests(self) -> Array:
        """For each row, a number that is equal where values are, and 0 where there is none."""
        return np.where(np.isnan(self.values), 0, ~(self.values + 0.0).view(np.uint64))

    def gathered(self, rows: Items, other: Self, other_rows: Items) -> Self:
        """A column of these `rows`, with `other`'s value wherever `other_rows` names one."""
        values = np.where(other_rows > 0, other.values[other_rows], self.values[rows])
        return type(self)(self.kind, values)


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Texts, or lists of them. A list is held as its JSON, so that equal lists are stored once."""

    kind: Kind
    cells: Strings
    codes: Items
    """Each row's cell."""
    entries: Strings
    """The texts that occur in the lists. It is empty in a column of plain texts."""
    members: Ragged
    """For each of `terms`, the rows that hold it, in order."""

    @classmethod
    def of(cls, kind: Kind, cells: Strings, codes: Items) -> Self:
        rows, entries = np.flatnonzero(codes).astype(np.int32), {"": 0}
        terms = codes[rows]
        if kind == "list":
            lists = [orjson.loads(cells[code] or b"[]") for code in range(len(cells.hashes))]
            flat = np.array(
                [entries.setdefault(it, len(entries)) for it in chain(*lists)], np.int32
            )
            ends = np.cumsum([len(each) for each in lists])
            sizes = np.diff(ends, prepend=0)[terms]
            places = np.repeat(ends[terms] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
            rows, terms = np.repeat(rows, sizes), flat[places]
        counts = np.bincount(terms, minlength=len(entries if kind == "list" else cells.hashes))
        # One sort of both halves is much quicker than a stable sort by the term.
        by_term = np.sort(terms.astype(np.int64) << 32 | rows).astype(np.int32)
        members = Ragged(by_term, np.append(0, counts.cumsum()))
        return cls(kind, cells, codes, Strings.of([each.encode() for each in entries]), members)

    @property
    def terms(self) -> Strings:
        """What a row can be found by: its text, or any entry of its list."""
        return self.entries if self.kind == "list" else self.cells

    def __getitem__(self, row: int) -> Value | None:
        if not (cell := self.cells[self.codes.item(row)]):
            return None
        return orjson.loads(cell) if self.kind == "list" else cell.decode()

    def rows_with(self, term: str) -> Items:
        return self.members[self.terms.code_of(term)]

    def digests(self) -> Array:
        return np.where(self.codes > 0, self.cells.hashes[self.codes], 0)

    def gathered(self, rows: Items, other: Self, other_rows: Items) -> Self:
        taken = np.flatnonzero(other_rows)
        if not len(taken) and np.array_equal(self.codes[rows], self.codes):
            return self
        used, places = np.unique(other.codes[other_rows[taken]], return_inverse=True)
        codes = self.cells.codes_by_hash(other.cells.hashes[used])
        is_new = (codes == 0) & (used > 0)
        codes[is_new] = len(self.cells.hashes) + np.arange(is_new.sum())
        cells = self.cells.extended([other.cells[code] for code in used[is_new].tolist()])
        gathered = self.codes[rows]
        gathered[taken] = codes[places]
        return self.of(self.kind, cells, gathered)


type Column = NumberColumn | TextColumn


def column_class(kind: Kind) -> type[Column]:
    return TextColumn if kind in ("text", "list") else NumberColumn


def make_column(kind: Kind, values: Iterable[Value | None], choices: Array | None = None) -> Column:
    """A row for each value or, with `choices`, for each of those places among the values."""
    if column_class(kind) is NumberColumn:
        numbers = np.array([as_number(kind, value) for value in values], np.float64)
        return NumberColumn(
            kind, np.append(np.nan, numbers if choices is None else numbers[choices])
        )
    encode: Any = _encode_list if kind == "list" else str.encode
    cells, codes = Strings.distinct([encode(it) if it else b"" for it in chain([None], values)])
    return TextColumn.of(
        kind, cells, codes if choices is None else np.insert(codes[1:][choices], 0, 0)
    )


def as_number(kind: Kind, value: Any) -> float:
    if value is None:
        return np.nan
    return datetime.fromisoformat(value).timestamp() if kind == "date" else float(value)


def _hashes(encoded: Sequence[bytes]) -> Array:
    return np.fromiter((xxh3_64_intdigest(it + END) for it in encoded), np.uint64, len(encoded))


def _encode_list(entries: Sequence[str]) -> bytes:
    return orjson.dumps([*dict.fromkeys(filter(None, entries))])
