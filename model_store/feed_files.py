"""A feed on disk: a folder of arrays, and `feed.json`, which describes and checksums them."""

import mmap
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from pydantic import ValidationError

from model_store import disk
from model_store.arrays import Array, Names, map_array, write_array
from model_store.columns import Column, Kind, column_class
from model_store.errors import StoreError
from model_store.feed import Feed
from model_store.version import Stamped, checksum_files

FORMAT_VERSION = 1
FEED_FILE = "feed.json"


class Description(Stamped):
    stamp: int
    whole_since: int | None
    columns: dict[str, Kind]
    """A column's files are named by its place here, since its name may be any text."""
    changed_at: list[str]
    checksums: dict[str, str]


def write_feed(folder: Path, feed: Feed) -> None:
    parts: dict[str, Any] = {"ids": feed.item_ids}
    parts |= {f"column-{n}": column for n, column in enumerate(feed.columns.values())}
    parts |= {f"changed-{n}": stamps for n, stamps in enumerate(feed.changed_at.values())}
    for name, part in parts.items():
        for path, array in _arrays(name, part):
            write_array(folder / f"{path}.npy", array)
    description = Description(
        format_version=FORMAT_VERSION,
        stamp=feed.stamp,
        whole_since=feed.whole_since,
        columns={name: column.kind for name, column in feed.columns.items()},
        changed_at=list(feed.changed_at),
        checksums=checksum_files(folder),
    )
    disk.replace_text(folder / FEED_FILE, description.model_dump_json(indent=2))


def read_feed(folder: Path) -> Feed:
    """Verify the files, and map them."""
    try:
        text = (folder / FEED_FILE).read_bytes()
        Stamped.model_validate_json(text).refuse_newer_than(FORMAT_VERSION, f"The feed {folder}")
        found = Description.model_validate_json(text)
        for name, expected in found.checksums.items():
            if disk.checksum(folder / name) != expected:
                raise _damaged(folder, f"{name} does not match its checksum")
        columns = {
            name: _mapped(folder / f"column-{n}", column_class(kind), kind=kind)
            for n, (name, kind) in enumerate(found.columns.items())
        }
        changed_at = {
            name: map_array(folder / f"changed-{n}.npy") for n, name in enumerate(found.changed_at)
        }
        item_ids = _mapped(folder / "ids", Names)
    except OSError as error:
        raise _damaged(folder, f"{Path(error.filename).name}: {error.strerror}") from error
    except ValidationError as error:
        raise _damaged(folder, f"{FEED_FILE} is not valid") from error
    return Feed(item_ids, columns, found.stamp, found.whole_since, changed_at)


def release(column: Column) -> None:
    """Give back the pages that reading a mapped column brought in. They return if read again."""
    for _, array in _arrays("", column):
        owner: object = array
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap):
            owner.madvise(mmap.MADV_DONTNEED)


def _arrays(name: str, part: Any) -> Iterator[tuple[str, Array]]:
    if not is_dataclass(part):
        yield name, part
        return
    for field in fields(part):
        if field.name != "kind":
            yield from _arrays(f"{name}.{field.name}", getattr(part, field.name))


def _mapped(path: Path, holder: Any, **given: Any) -> Any:
    """The reverse of `_arrays`."""
    if not (isinstance(holder, type) and is_dataclass(holder)):
        return map_array(Path(f"{path}.npy"))
    types = {name: each for name, each in get_type_hints(holder).items() if name not in given}
    return holder(**given, **{name: _mapped(Path(f"{path}.{name}"), types[name]) for name in types})


def _damaged(folder: Path, fault: str) -> StoreError:
    return StoreError(
        f"The catalogue's feed {folder} is damaged or half-copied: {fault}. Copy it again, "
        "or run `nextclick catalogue load FILE --force`."
    )
