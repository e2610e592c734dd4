"""The files through which a server's workers share their metrics.

They are in a temporary folder, which cleaners and people delete. Each worker still has its own
values in memory, so it can write its files again.
"""

import os
from pathlib import Path
from typing import Any

from prometheus_client import Metric, multiprocess, values

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


class MetricsMissing(Exception):
    """A worker's files have been deleted, and it has not yet written them again."""


class _Owner:
    """Names this process's files. prometheus_client opens them afresh for each new owner."""

    def __str__(self) -> str:
        return str(os.getpid())


class MetricFiles:
    """Must be made before any metric is."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._owner = _Owner()
        self._seen: set[Path] = set()
        self._values: list[Any] = []
        self._make_folder()
        new_value = values.MultiProcessValue(lambda: self._owner)  # type: ignore[no-untyped-call]

        def remembered_value(*arguments: Any, **options: Any) -> Any:
            self._values.append(value := new_value(*arguments, **options))
            return value

        values.ValueClass = remembered_value

    def restore(self) -> None:
        """Write this worker's files again if any has gone."""
        if os.getpid() not in map(_writer_of, self._missing()):
            return
        self._make_folder()
        kept = [(value, value.get()) for value in self._values]
        self._owner = _Owner()
        for value, amount in kept:
            value.set(amount)

    def collect(self) -> list[Metric]:
        """The metrics of all the workers, or `MetricsMissing`: a part would pass for the whole."""
        paths = self._seen | set(self._folder.glob("*.db"))
        # uvicorn replaces a dead worker without telling anyone. Its counts stay; its gauges go.
        paths = {path for path in paths if "gauge_live" not in path.name or _is_in_use(path)}
        try:
            families = list(multiprocess.MultiProcessCollector.merge(paths))  # type: ignore[no-untyped-call]
        except FileNotFoundError:
            raise MetricsMissing from None
        if self._missing():  # prometheus_client passes over a gauge's missing file.
            raise MetricsMissing
        return families

    def _missing(self) -> set[Path]:
        """The files that running workers once had, and that are not there now."""
        present = set(self._folder.glob("*.db"))
        self._seen = set(filter(_is_in_use, self._seen | present))
        return self._seen - present

    def _make_folder(self) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        if self._folder.lstat().st_uid != os.getuid():
            raise PermissionError(f"Another user has taken the metrics folder, {self._folder}.")


def _writer_of(path: Path) -> int:
    return int(path.stem.rpartition("_")[2])


def _is_in_use(path: Path) -> bool:
    try:
        os.kill(_writer_of(path), 0)
    except OSError:
        return False
    return True
