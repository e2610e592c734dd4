"""From what the user typed to a list of files."""

import glob
from collections.abc import Sequence
from pathlib import Path

from training.logs.errors import LogError

DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".inter", ".parquet", ".pq", ".xlsx"}
DATA_SUFFIXES |= {".json", ".jsonl", ".ndjson", ".gz", ".zst", ".zstd"}
CATALOGUE_STEMS = {"items", "products", "catalog", "catalogue"}


def find_files(paths: Sequence[str | Path]) -> tuple[list[Path], list[Path]]:
    """The files to read, each once and in the order given, and those passed over in folders."""
    found: dict[Path, Path] = {}
    passed_over: list[Path] = []
    for given in map(Path, paths):
        matches = [given] if given.exists() else _glob(given)
        for match in matches:
            files = _visible_files(match) if match.is_dir() else [match]
            logs = [file for file in files if file == match or _looks_like_a_log(file)]
            passed_over += sorted(set(files) - set(logs))
            for file in logs:
                found.setdefault(file.resolve(), file)
    if not found:
        places = " or ".join(map(str, paths))
        raise LogError(f"There is no CSV, Parquet, JSON Lines or xlsx log in {places}.")
    return list(found.values()), [file for file in passed_over if file.resolve() not in found]


def _glob(pattern: Path) -> list[Path]:
    matches = glob.glob(str(pattern), recursive=True)  # noqa: PTH207 - may be absolute
    if not matches:
        raise LogError(f"There is no file or folder {pattern}; check the path.")
    return sorted(map(Path, matches))


def _visible_files(folder: Path) -> list[Path]:
    """Names that start with a dot, an underscore or ~$ are tools' markers, locks and drafts."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    )


def _looks_like_a_log(file: Path) -> bool:
    name = file.name.lower()
    return file.suffix.lower() in DATA_SUFFIXES and name.split(".")[0] not in CATALOGUE_STEMS
