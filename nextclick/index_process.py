"""The search of the index from a process that holds torch, and so must not import faiss."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from nextclick.filters import Allowed
from nextclick.own_process import OwnProcess
from nextclick.retrieval import ExactSearch, Retriever
from nextclick.runtime import Runtime
from nextclick.tables import Items, Table, read_tables

KEPT_SETS = 16
_allowed_sets: dict[UUID, Allowed] = {}
"""The sets that the child was sent last. Each holds the search that was planned for it."""


class IndexProcess:
    """Runs `IndexSearch` in a child process, and finds exactly what that finds."""

    def __init__(self, search_graph: Path, tuned: Mapping[str, Any]) -> None:
        self._index = search_graph.resolve(), tuned["probes"], tuned["walks"]
        self._child = OwnProcess()
        # Open the files at once, so that they outlast the deletion of their folder.
        self._child.call(_preload, *self._index)

    def search(self, queries: Table, near: Items, allowed: Allowed, count: int) -> Items:
        job = _search, self._index, queries, near, count, allowed.as_form(_new_key)
        found = self._child.call(*job)
        if found is None:  # A set may be as large as the catalogue, so it is sent only when needed.
            found = self._child.call(*job, Allowed(allowed.items, everything=allowed.everything))
        assert found is not None
        return found


def _new_key(items: Items) -> UUID:
    return uuid4()


@cache
def _open(search_graph: Path, probes: int, walks: bool) -> Retriever:
    from nextclick.index import IndexSearch

    tables = read_tables(version := search_graph.parent)
    exact = ExactSearch(Runtime(tables, "cpu", 1).open(search_graph), tables["vectors"])
    return IndexSearch(version, {"probes": probes, "walks": walks}, exact, tables["neighbours"])


def _preload(search_graph: Path, probes: int, walks: bool) -> None:
    _open(search_graph, probes, walks)


def _search(
    index: tuple[Path, int, bool],
    queries: Table,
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
