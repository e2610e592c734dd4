"""The train and test files that the SR-GNN and GCE-GNN papers' repositories publish."""

import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from training.logs.errors import LogError
from training.sessions import Sessions


class _PlainDataUnpickler(pickle.Unpickler):
    """A pickle runs code only through the callables that it looks up, so it gets none."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only plain lists are read")


def read_published(folder: str | Path) -> tuple[Sessions, Sessions]:
    """Read `all_train_seq.txt` (sessions) and `test.txt` (prefixes and their targets)."""
    try:
        train = _load(Path(folder) / "all_train_seq.txt")
        prefixes, targets = _load(Path(folder) / "test.txt")
        return _sessions(train), _sessions(_whole_sessions(prefixes, targets))
    except (OSError, EOFError, pickle.UnpicklingError, TypeError, ValueError) as error:
        raise LogError(f"{folder} does not hold the papers' files as published: {error}.") from None


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return _PlainDataUnpickler(file).load()


def _whole_sessions(prefixes: list[list[int]], targets: list[int]) -> list[list[int]]:
    """The examples of a session come together, from the longest prefix down to one click."""
    sessions: list[list[int]] = []
    expected: list[int] = []
    for prefix, target in zip(prefixes, targets, strict=True):
        if len(expected) < 2:
            sessions.append([*prefix, target])
        elif [*prefix, target] != expected:
            raise ValueError("the test examples are not every prefix of each session")
        expected = prefix
    if len(expected) > 1:
        raise ValueError("the last test session lacks its shorter prefixes")
    return sessions


def _sessions(lists: Iterable[list[int]]) -> Sessions:
    return Sessions.from_lists([f"{item:d}" for item in session] for session in lists)
