"""A version's tables: arrays on disk, memory-mapped so that all workers share one copy.

Most have a row per item. Row 0 is no item: it pads sessions and lists.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]
Items = NDArray[np.int32]

FOLDER = "tables"


def read_tables(version: Path) -> dict[str, Table]:
    return {
        path.stem: np.asarray(np.load(path, mmap_mode="r"))
        for path in (version / FOLDER).glob("*.npy")
    }


def write_tables(version: Path, tables: Mapping[str, Table]) -> None:
    (version / FOLDER).mkdir(exist_ok=True)
    for name, table in tables.items():
        # Through a stream that numpy cannot bypass, so that a full disk is reported as one.
        with (version / FOLDER / f"{name}.npy").open("xb") as file:
            header = np.lib.format.header_data_from_array_1_0(table := np.ascontiguousarray(table))
            np.lib.format.write_array_header_1_0(file, header)
            file.write(table.data)


def resized(table: Table, rows: int) -> Table:
    """Cut short, or padded with zeros."""
    if rows <= len(table):
        return table[:rows]
    return np.concatenate([table, np.zeros((rows - len(table), *table.shape[1:]), table.dtype)])


def unit_rows(vectors: Table) -> Table:
    """Scaled to length 1; a zero row stays zero."""
    scaled: Table = vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None]
    return scaled


class Ragged:
    """Rows of unequal length, held end to end in two tables."""

    def __init__(self, tables: Mapping[str, Table], name: str) -> None:
        self.values, self.offsets = tables[name], tables[f"{name}_offsets"]

    @staticmethod
    def pack(name: str, rows: Iterable[bytes], dtype: type = np.uint8) -> dict[str, Table]:
        rows = list(rows)
        values: Table = np.frombuffer(b"".join(rows), dtype)
        offsets = np.cumsum([0, *map(len, rows)]) // values.itemsize
        return {name: values, f"{name}_offsets": offsets}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Table:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def rows_holding(self, text: bytes) -> Iterator[int]:
        pattern, position = re.compile(re.escape(text)), 0
        while position < len(self.values) and (found := pattern.search(self.values.data, position)):
            row = int(np.searchsorted(self.offsets, found.start(), side="right")) - 1
            yield row
            position = int(self.offsets[row + 1])
