"""Loading files into one DuckDB table, `rows`, and accounting for every row that is not used."""

import codecs
import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from nextclick.ids import MAX_ID_LENGTH, PLACEHOLDER, SENT_BY_MISTAKE
from training.logs.columns import Layout, MissingColumnError
from training.logs.errors import LogError, TooManyBadRowsError
from training.logs.files import find_files
from training.logs.formats import is_scratch_fault, open_tables
from training.logs.platforms import Platform
from training.logs.text_table import NOT_TEXT, TextTable, quoted

MEMORY_LIMIT = "600MB"  # DuckDB spills to the scratch folder when it needs more
MAX_THREADS = 4  # each thread needs its own share of that memory
LINES_SHOWN = 5
FEW_ROWS = 5  # so few bad rows never stop a run, however small the file

SPACE = r"[\s\x00\x{a0}\x{3000}\x{feff}]"
MACROS = rf"""
CREATE MACRO trimmed(cell) AS nullif(regexp_replace(cell, '^{SPACE}+|{SPACE}+$', '', 'g'), '');
CREATE MACRO missing(cell) AS cell IS NULL OR regexp_full_match(cell, {quoted(PLACEHOLDER)});
CREATE MACRO sent_by_mistake(id) AS regexp_matches(id, {quoted(SENT_BY_MISTAKE)});
CREATE MACRO footer(cell) AS regexp_full_match(cell, '(?i)(?:grand )?totals?:?|```');
CREATE MACRO id_fault(id, role) AS CASE
    WHEN missing(id) THEN 'no ' || role || ' id'
    WHEN regexp_matches(id, '^-?\d(?:[.,]\d+)?[eE]\+\d\d$')
        THEN role || ' id rounded by a spreadsheet or a float column, as in 1.2E+18'
    WHEN regexp_matches(id, '[\x00-\x1f]') THEN 'a control character in the ' || role || ' id'
END;
"""
ITEM_FAULT = f"""coalesce(id_fault(item, 'item'), CASE
    WHEN starts_with(item, '{NOT_TEXT}') THEN 'item id in bytes that are not UTF-8 text'
    WHEN length(item) > {MAX_ID_LENGTH} THEN 'item id longer than {MAX_ID_LENGTH} characters'
END)"""


@dataclass
class LoadedTable:
    """A file or sheet whose rows are in `rows`, and how they were read."""

    table: TextTable
    chosen: dict[str, int]
    """The index of the column for each role."""
    unparsed: dict[int, str]
    """The lines that could not be split into cells, each with the reason."""
    platform: Platform
    exported: bool = False
    """Whether `nextclick events export` wrote the file."""

    def place(self, line: int) -> dict[str, Any]:
        """The file and true line of a row. The numbers in `rows` skip the unparsed lines."""
        for unparsed in self.unparsed:
            line += unparsed <= line
        return {"file": self.table.name, "line": line}

    def describe(self) -> dict[str, Any]:
        names = self.table.columns
        columns = {role: names[at] or str(at + 1) for role, at in self.chosen.items()}
        return {
            "file": self.table.name,
            "header_line": self.table.header_line,
            "columns": columns,
            "platform": self.platform.name or None,
        }


class Rows:
    def __init__(self, db: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self.db = db
        self.sources: list[LoadedTable] = []
        self.skipped: list[str] = []
        """Files in a folder, and sheets in a workbook, that hold something else."""
        self._copy = scratch / "table"

    def load(
        self,
        paths: Sequence[str | Path],
        layout: Layout,
        encoding: str,
        insert: Callable[[TextTable], LoadedTable],
    ) -> None:
        """Open each file or sheet, and have `insert` put its rows into `rows`."""
        try:
            codecs.lookup(encoding)
        except LookupError:
            raise LogError(f"There is no encoding {encoding!r}; try cp1252 or utf-16.") from None
        files, passed_over = find_files(paths)
        self.skipped = [str(file) for file in passed_over]
        for file in files:
            loaded, errors = len(self.sources), []
            try:
                for table in open_tables(self.db, file, self._copy, layout, encoding):
                    try:
                        self.sources.append(insert(table))
                    except MissingColumnError as error:
                        errors.append(error)
                        self.skipped.append(table.name)
            except duckdb.Error as error:
                if is_scratch_fault(error, self._copy):
                    raise
                cause = str(error).splitlines()[0].replace(str(self._copy), file.name)
                raise LogError(f"{file} cannot be read ({cause}).") from None
            if len(self.sources) == loaded:
                raise errors[0]

    def report(self, view: str, max_rejected: float) -> dict[str, Any]:
        """Report on `view`, whose `fault` is NULL in the rows that are used."""
        counts = Counter[str]()
        lines = defaultdict[str, list[dict[str, Any]]](list)
        for source in self.sources:
            counts.update(source.unparsed.values())
            for line, fault in source.unparsed.items():
                if len(lines[fault]) < LINES_SHOWN:
                    lines[fault].append({"file": source.table.name, "line": line})
        good = 0
        for fault, count, places in self.db.execute(
            f"SELECT fault, count(*), min([source, line], {LINES_SHOWN}) FROM {view} GROUP BY fault"
        ).fetchall():
            if fault is None:
                good = count
            else:
                counts[fault] = count
                lines[fault] = [self.sources[source].place(line) for source, line in places]
        rejections = [
            {"reason": fault, "count": count, "lines": lines[fault]}
            for fault, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        ]
        rejected = counts.total()
        if rejected > (max(FEW_ROWS, max_rejected * (good + rejected)) if good else 0):
            raise TooManyBadRowsError(_too_many(rejections, rejected, good))
        return {
            "rejected": rejected,
            "rejections": rejections,
            "files": [source.describe() for source in self.sources],
            "skipped": self.skipped,
        }


def _too_many(rejections: list[dict[str, Any]], rejected: int, good: int) -> str:
    reasons = "; ".join(
        "{reason}: {count:,}, first on line {lines[0][line]} of {lines[0][file]}".format(**reason)
        for reason in rejections
    )
    accept = ", or use the rest with --max-rejected 1" if good else ""
    return (
        f"{rejected:,} of {rejected + good:,} rows cannot be used ({reasons}), "
        f"so check the file and the choice of columns{accept}."
    )


@contextmanager
def workspace(memory_limit: str | None = None) -> Iterator[Rows]:
    """An empty database that downloads nothing and leaves nothing behind."""
    try:
        with tempfile.TemporaryDirectory(prefix="nextclick-") as scratch:
            config: dict[str, Any] = {
                "autoinstall_known_extensions": False,
                "memory_limit": memory_limit or MEMORY_LIMIT,
                "threads": min(os.cpu_count() or 1, MAX_THREADS),
                "temp_directory": scratch,
            }
            with duckdb.connect(config=config) as db:
                db.execute(f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; {MACROS}")
                yield Rows(db, Path(scratch))
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise LogError(
            f"The scratch folder {tempfile.tempdir or 'in TMPDIR'} is full or cannot be written "
            f"({str(error).splitlines()[0]}); point TMPDIR at a writable disk with more space."
        ) from None
