"""Opening a file as tables, by what it holds and whatever it is called."""

import csv
import errno
import gzip
import io
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from duckdb import DuckDBPyConnection
from python_calamine import CalamineError, CalamineWorkbook

from training.logs.columns import Layout
from training.logs.delimited import delimited_table
from training.logs.errors import LogError
from training.logs.json_lines import json_table
from training.logs.synthetic import is_synthetic
from training.logs.text_table import NOT_TEXT, TextTable, float_text, quoted
from training.logs.xml_feed import copy_items, is_xml

GZIP_MARK, ZSTD_MARK = b"\x1f\x8b", b"\x28\xb5"
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
CHUNK_CHARACTERS = 1 << 22
WRITE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}


def open_tables(
    db: DuckDBPyConnection, path: Path, copy: Path, layout: Layout, encoding: str
) -> Iterator[TextTable]:
    """One table, or one for each sheet. Each overwrites the scratch file `copy` in its turn."""
    json_lines = ".jsonl" in path.suffixes
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise LogError(f"{path} is a pipe or a device; save the log to a file first.")
        with path.open("rb") as file:
            mark = file.read(4)
        copy.unlink(missing_ok=True)
        if mark == b"PAR1":
            copy.symlink_to(path.resolve())  # DuckDB would take [ and * in a name for a pattern
            yield _parquet_table(db, str(path), copy, layout)
        elif mark in WORKBOOK_MARKS:
            yield from _sheets(db, path, copy, layout)
        elif _holds_xml(path, mark):
            with _open_bytes(path, mark) as source:
                copy_items(path, source, copy)
            yield json_table(db, str(path), copy, layout, array=False)
        else:
            if json_lines:  # always UTF-8, whatever the CSV beside it is in
                encoding = "utf-8"
            with _open_bytes(path, mark) as source, io.TextIOWrapper(source, encoding) as text:
                start = _copy_text(path, text, copy)
            if json_lines or start.startswith("{") or re.match(r"\[\s*{", start):
                yield json_table(db, str(path), copy, layout, array=start.startswith("["))
            else:
                yield delimited_table(db, str(path), copy, layout)
    except UnicodeError:
        if json_lines:
            raise LogError(f"{path} is not UTF-8, as JSON Lines must be; save it so.") from None
        raise LogError(
            f"{path} is not {encoding} text; if it is text at all, name its encoding, "
            f"as in {layout.encoding_flag} cp1252 or {layout.encoding_flag} utf-16."
        ) from None
    except (OSError, EOFError, zlib.error, CalamineError) as error:
        if is_scratch_fault(error, copy):
            raise
        raise LogError(f"{path} cannot be read: {error}.") from None


def is_scratch_fault(error: Exception, copy: Path) -> bool:
    """Whether an error came from writing to the scratch folder, and not from reading the input."""
    if isinstance(error, OSError):
        return error.errno in WRITE_ERRORS or str(copy) in str(error)
    # DuckDB names either the file that it could not spill to, or its limit on the folder's size.
    signs = str(copy.with_name("duckdb_")), "max_temp_directory_size"
    return any(sign in str(error) for sign in signs)


def _holds_xml(path: Path, mark: bytes) -> bool:
    with _open_bytes(path, mark) as source:
        return is_xml(source.read(2000))


@contextmanager
def _open_bytes(path: Path, mark: bytes) -> Iterator[Any]:
    if not mark.startswith(ZSTD_MARK):
        opener = gzip.open if mark.startswith(GZIP_MARK) else open
        with opener(path, "rb") as source:
            yield source
        return
    # Imported here because a Python may be built without zstd, and must still read other files.
    try:
        from compression import zstd
    except ImportError:
        raise OSError("this Python was built without zstd, so decompress it first") from None
    try:
        with zstd.open(path, "rb") as source:
            yield source
    except zstd.ZstdError as error:
        raise OSError(error) from None


def _copy_text(path: Path, text: IO[str], copy: Path) -> str:
    """Write the text in the one form that DuckDB reads faithfully, and return its start."""
    chunk = text.read(CHUNK_CHARACTERS).removeprefix("\ufeff")
    start = chunk.lstrip()[:1000]
    if not start:
        raise LogError(f"{path} is empty.")
    # DuckDB does not count empty lines, so they get a filler to keep line numbers true.
    filler = "{}" if start.startswith("{") else " "
    with copy.open("w", encoding="utf-8", newline="") as file:
        while chunk:
            lines = f"\n{chunk}{text.readline()}"
            file.write(re.sub(r"\n *(?=\n)", f"\n{filler}", lines)[1:])
            chunk = text.read(CHUNK_CHARACTERS)
    return start


def _parquet_table(db: DuckDBPyConnection, name: str, copy: Path, layout: Layout) -> TextTable:
    scan = f"read_parquet({quoted(copy)}, hive_partitioning = false"
    columns = db.execute(f"DESCRIBE FROM {scan})").fetchall()
    names = [column for column, *_ in columns]
    if "item" not in layout.match(names) and any("STRUCT" in kind for _, kind, *_ in columns):
        # The ids are nested, so the file is read as the JSON Lines that it could have been.
        lines = copy.with_name("nested")
        db.execute(f"COPY (FROM {scan})) TO {quoted(lines)} (FORMAT json)")
        return json_table(db, name, lines, layout, array=False)
    cells = [f"{_as_text(f'#{at + 1}', kind)} AS c{at}" for at, (_, kind, *_) in enumerate(columns)]
    return TextTable(
        name,
        columns=names,
        query=f"""SELECT row_number() OVER () AS line, false AS blank, NULL AS fault,
            {", ".join(cells)} FROM {scan})""",
        synthetic=is_synthetic(db, copy),
        has_numbers=True,
    )


def _as_text(column: str, kind: str) -> str:
    """SQL for a Parquet value as the text that the shop's site would send for it."""
    if kind.endswith("[]"):
        entries = f"list_transform({column}, lambda entry: {_as_text('entry', kind[:-2])})"
        return f"to_json({entries})::VARCHAR"
    if kind in ("DOUBLE", "FLOAT"):
        return float_text(column, exact_bits=53 if kind == "DOUBLE" else 24)
    if kind.startswith("DECIMAL"):
        return f"regexp_replace({column}::VARCHAR, '\\.0+$', '')"
    if kind == "BLOB":
        return f"coalesce(try(decode({column})), '{NOT_TEXT}' || {column}::VARCHAR)"
    return f"{column}::VARCHAR"


def _sheets(db: DuckDBPyConnection, path: Path, copy: Path, layout: Layout) -> Iterator[TextTable]:
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    every = (workbook.get_sheet_by_name(n, load_merged_cells=False) for n in workbook.sheet_names)
    sheets = [sheet for sheet in every if sheet.height]
    if not sheets:
        raise LogError(f"{path} is empty.")
    for sheet in sheets:
        with copy.open("w", encoding="utf-8", newline="") as text:
            csv.writer(text, lineterminator="\n").writerows(
                map(_cell_text, row) for row in sheet.to_python(skip_empty_area=False)
            )
        name = f"{path} (sheet {sheet.name})" if len(sheets) > 1 else str(path)
        yield replace(delimited_table(db, name, copy, layout), has_numbers=True)


def _cell_text(cell: object) -> str:
    """Numbers keep the 15 digits that a spreadsheet has: a longer one shows that it is rounded."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).replace("\r", "")
