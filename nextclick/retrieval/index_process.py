"""The search of the index from a process that holds torch, and so must not import faiss."""

from functools import cache
from pathlib import Path
from uuid import UUID, uuid4

from model_store.arrays import Array, Items
from model_store.manifest import IndexSettings
from model_store.tables import read_tables
from nextclick.own_process import OwnProcess
from nextclick.retrieval.allowed import Allowed
from nextclick.retrieval.exact import ExactSearch, Retriever
from nextclick.runtime import SEARCH_GRAPH, Runtime

KEPT_SETS = 16
_allowed_sets: dict[UUID, Allowed] = {}
"""The sets that the child was sent last. Each holds the search that was planned for it."""


class IndexProcess:
    """Runs `IndexSearch` in a child process, and finds exactly what that finds."""

    def __init__(self, version: Path, settings: IndexSettings) -> None:
        self._index = version.resolve(), settings
        self._child = OwnProcess()
        # Open the files at once, so that they outlast the deletion of their folder.
        self._child.call(_preload, *self._index)

    def search(self, queries: Array, near: Items, allowed: Allowed, count: int) -> Items:
        job = _search, self._index, queries, near, count, allowed.as_form(_new_key)
        found = self._child.call(*job)
        if found is None:  # A set may be as large as the catalogue, so it is sent only when needed.
            found = self._child.call(*job, Allowed(allowed.items, everything=allowed.everything))
        assert found is not None
        return found


def _new_key(items: Items) -> UUID:
    return uuid4()


@cache
def _open(version: Path, settings: IndexSettings) -> Retriever:
    from nextclick.retrieval.index import IndexSearch

    tables = read_tables(version)
    exact = ExactSearch(Runtime(tables, "cpu", 1).open(version / SEARCH_GRAPH), tables.vectors)
    return IndexSearch(version, tables, settings, exact)


def _preload(version: Path, settings: IndexSettings) -> None:
    _open(version, settings)


def _search(
    index: tuple[Path, IndexSettings],
    queries: Array,
    near: Items,
    count: int,
    key: UUID,
    sent: Allowed | None = None,
) -> Items | None:
    """None if the child does not hold the set of that key."""
    if (allowed := _allowed_sets.pop(key, sent)) is None:
        return None
    _allowed_sets[key] = allowed  # It goes last, so that the longest unused is first.
    if len(_allowed_sets) > KEPT_SETS:
        del _allowed_sets[next(iter(_allowed_sets))]
    return _open(*index).search(queries, near, allowed, count)
