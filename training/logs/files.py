"""From what the user typed to a list of files."""

import glob
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from training.logs.errors import LogError

DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".inter", ".parquet", ".pq", ".xlsx"}
DATA_SUFFIXES |= {".json", ".jsonl", ".ndjson", ".gz", ".zst", ".zstd"}
CATALOGUE_STEMS = {"items", "products", "catalog", "catalogue"}


def find_files(paths: Sequence[str | Path]) -> tuple[list[Path], list[Path]]:
    """The files to read, each once and in the order given, and those passed over in folders."""
    found: dict[Path, Path] = {}
    passed_over: list[Path] = []
    try:
        for match in chain.from_iterable(_matches(Path(given)) for given in paths):
            files = sorted(_visible_files(match)) if _is_folder(match) else [match]
            logs = [file for file in files if file == match or _looks_like_a_log(file)]
            passed_over += sorted(set(files) - set(logs))
            for file in logs:
                found.setdefault(file.resolve(), file)
    except OSError as error:
        raise LogError(f"{error.filename} cannot be read: {error.strerror}.") from None
    if not found:
        places = " or ".join(map(str, paths))
        raise LogError(f"There is no CSV, Parquet, JSON Lines or xlsx log in {places}.")
    return list(found.values()), [file for file in passed_over if file.resolve() not in found]


def _is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, this raises an error where it may not look."""
    return stat.S_ISDIR(path.stat().st_mode)


def _matches(pattern: Path) -> list[Path]:
    with suppress(FileNotFoundError, NotADirectoryError):
        pattern.lstat()
        return [pattern]
    # glob passes over a folder that it may not read, so open each one that it has to search.
    for step in (pattern, *pattern.parents):
        for folder in filter(Path.is_dir, _glob(step.parent)):
            os.stat(f"{folder}/.")  # noqa: PTH116 - Path would drop the dot that enters it
            if glob.escape(step.name) != step.name:
                os.scandir(folder).close()
    if matches := _glob(pattern):
        return matches
    raise LogError(f"There is no file or folder {pattern}; check the path.")


def _glob(pattern: Path) -> list[Path]:
    matches = glob.glob(str(pattern), recursive=True)  # noqa: PTH207 - may be absolute
    return sorted(map(Path, matches))


def _visible_files(folder: Path) -> Iterator[Path]:
    """Names that start with a dot, an underscore or ~$ are tools' markers, locks and drafts."""
    for path in folder.iterdir():
        if path.name.startswith((".", "_", "~$")):
            continue
        if stat.S_ISDIR(path.lstat().st_mode):
            yield from _visible_files(path)
        else:
            yield path


def _looks_like_a_log(file: Path) -> bool:
    name = file.name.lower()
    return file.suffix.lower() in DATA_SUFFIXES and name.split(".")[0] not in CATALOGUE_STEMS
