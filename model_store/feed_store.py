"""The store's `catalogue/` folder. Nothing that happens to the versions changes it.

feeds/STAMP/     a feed; the current one and the two before it are kept
current.json     which is current, replaced by one rename
changes.sqlite   a copy of the live changes; see `changes`
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import orjson
from pydantic import Field, ValidationError

from model_store import disk
from model_store.arrays import Names
from model_store.changes import ChangeFile
from model_store.errors import StoreError
from model_store.feed import Feed, Product
from model_store.feed_files import FORMAT_VERSION, read_feed, write_feed
from model_store.feed_merge import FeedChanges, Merge
from model_store.tables import Tables, read_tables
from model_store.version import Stamped

if TYPE_CHECKING:
    from model_store.store import ModelStore

FEEDS_KEPT = 3
"""Replicas that share the store over a network may still be reading the earlier ones."""
NO_FEED = Feed.of([], {})


class Current(Stamped):
    stamp: int = 0
    files_read: dict[str, str] = Field(default={})
    """By path, the checksum of each file that `train` or `refresh` has loaded."""
    refreshed_from: str | None = None
    """The checksum of the file that `refresh` made this feed from. `train` has yet to load it."""


@dataclass(frozen=True)
class FeedFile:
    """A file that `train` or `refresh` was given."""

    feed: Feed
    path: str = ""
    checksum: str | None = None

    @classmethod
    def of_products(cls, products: Iterable[Product]) -> Self | None:
        return cls(feed) if len(feed := Feed.of_products(products)) else None


class FeedStore:
    def __init__(self, store: ModelStore) -> None:
        self._store, self._folder = store, store.root / "catalogue"
        self.changes = ChangeFile(self._folder / "changes.sqlite")

    def stamp(self) -> int:
        """The current feed's, or 0. One small read, so it can be polled."""
        return self._current().stamp

    def open(self) -> Feed:
        if stamp := self.stamp():
            return read_feed(self._folder / "feeds" / str(stamp))
        return self._from_versions()

    def has_read(self, file: FeedFile, is_whole: bool) -> bool:
        """Loading such a file again would undo whatever has been loaded since."""
        current = self._current()
        awaits_whole_load = is_whole and current.refreshed_from == file.checksum
        return file.checksum in current.files_read.values() and not awaits_whole_load

    def load(
        self, feed: Feed, *, is_whole: bool, dry_run: bool = False, force: bool = False
    ) -> FeedChanges:
        """Make a file the catalogue. Unless forced, one with an objection is not loaded."""
        if dry_run:
            merge = Merge(self.open(), feed, is_whole)
            return merge.describe(merge.result(), self.clicked_items())
        with self._locked():
            merge = Merge(self._open_or_empty() if force else self.open(), feed, is_whole)
            changes = merge.describe(merged := merge.result(), self.clicked_items())
            del merge  # This unmaps the old feed, before the new one's files are read back.
            if force or not changes.objection:
                self._publish(merged, self._current().files_read)
        return changes

    def adopt(self, merge: Merge, file: FeedFile) -> None:
        """Load a file that was judged when a run began, keeping what has been loaded since."""
        with self._locked():
            read = self._current().files_read
            if file.checksum:
                read[file.path] = file.checksum
            old = (
                self.open()
                if merge.old.stamp == merge.read_at
                else replace(NO_FEED, stamp=self.stamp())
            )
            refreshed_from = None if merge.is_whole else file.checksum
            self._publish(replace(merge, old=old).result(), read, refreshed_from)

    def migrate(self) -> None:
        """Give the catalogue that versions of format 1 carry a feed of its own."""
        if not self.stamp() and len(feed := self._from_versions()):
            with self._locked():
                if not self.stamp():
                    self._publish(replace(feed, stamp=1), {})

    def clicked_items(self) -> Names:
        """The live version's, if there is one and it can be read."""
        with suppress(StoreError):
            tables = read_tables(self._store.open().path)
            clicked = np.flatnonzero(tables.click_counts[:, 0])
            return Names.of(["", *tables.item_ids.names(clicked)])
        return NO_FEED.item_ids

    def known_ids(self) -> set[str]:
        """What a file's id column should hold: the model's ids or, with no model, the feed's."""
        clicked = self.clicked_items()
        return set(clicked if len(clicked) > 1 else self._open_or_empty().item_ids) - {""}

    def _from_versions(self) -> Feed:
        """The newest is taken even after a rollback, which must not bring back older stock."""
        for manifest in reversed(self._store.versions()):
            if "tables/products.npy" in manifest.checksums and not manifest.objections:
                with suppress(StoreError):
                    tables = read_tables(self._store.open(manifest.version).path)
                    if products := products_of_format_1(tables):
                        return Feed.of_products(products)
        return NO_FEED

    def _open_or_empty(self) -> Feed:
        try:
            return self.open()
        except StoreError:
            return replace(NO_FEED, stamp=self.stamp())

    def _current(self) -> Current:
        path = self._folder / "current.json"
        try:
            Stamped.model_validate_json(text := path.read_bytes()).refuse_newer_than(
                FORMAT_VERSION, str(path)
            )
            return Current.model_validate_json(text)
        except FileNotFoundError, NotADirectoryError:
            return Current(format_version=FORMAT_VERSION)
        except (OSError, ValidationError) as error:
            raise StoreError(
                f"Cannot read {path}. Check its permissions; if it is damaged, delete it and run "
                "`nextclick catalogue load FILE`."
            ) from error

    def _publish(self, feed: Feed, read: dict[str, str], refreshed_from: str | None = None) -> None:
        feeds = self._folder / "feeds"
        folder = feeds / str(feed.stamp)
        shutil.rmtree(folder, ignore_errors=True)  # A killed load may have left it.
        with self._store.draft() as draft:
            write_feed(draft, feed)
            draft.rename(folder)
        disk.sync(feeds)
        current = Current(
            format_version=FORMAT_VERSION,
            stamp=feed.stamp,
            files_read=read,
            refreshed_from=refreshed_from,
        )
        disk.replace_text(self._folder / "current.json", current.model_dump_json(indent=2))
        stamps = sorted(int(each.name) for each in feeds.iterdir() if each.name.isdecimal())
        for stamp in set(stamps[:-FEEDS_KEPT]) - {feed.stamp}:
            shutil.rmtree(feeds / str(stamp), ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            (self._folder / "feeds").mkdir(parents=True, exist_ok=True)
            with disk.exclusive_lock(self._folder / ".lock"):
                yield
        except OSError as error:
            raise self._store.cannot_write(error) from error


def products_of_format_1(tables: Tables) -> list[Product]:
    rows = np.flatnonzero(np.diff(tables.products.offsets)).tolist()
    stored = (orjson.loads(tables.products[row].data) for row in rows)
    return [Product(row[0], row[1], row[2], tuple(row[3]), row[4]) for row in stored]
