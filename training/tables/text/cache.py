"""Each text is run through the encoder once; the store keeps what it found."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path

import numpy as np
import orjson

from model_store.errors import NextclickError
from training.progress import Progress, silent
from training.tables.text.encoder import Reading, TextEncoder

BATCH = 256
FORMAT = 2
"""The vectors of format 1 depend on the texts that were read with them, so they are not reused."""


class TextReader:
    def __init__(self, encoder: TextEncoder, store: Path, tokens: int) -> None:
        self.encoder, self.tokens = encoder, tokens
        self._path = store / "text-cache" / f"v{FORMAT}-{encoder.record.checksum}-{tokens}.sqlite"

    def read(self, texts: Sequence[str], progress: Progress = silent) -> Iterator[Reading]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as cache:
                self._fill(cache, texts, progress)
                for text in texts:
                    vectors, words = _find(cache, text)
                    words = orjson.loads(words)
                    rows = np.frombuffer(vectors, np.float16).reshape(len(words) + 1, -1)
                    yield Reading(rows, words)
        except sqlite3.Error as error:
            raise NextclickError(
                f"Cannot use the text cache {self._path}: {error}. It is safe to delete."
            ) from error

    def _fill(self, cache: sqlite3.Connection, texts: Sequence[str], progress: Progress) -> None:
        cache.execute("PRAGMA synchronous = OFF")
        cache.execute("CREATE TABLE IF NOT EXISTS readings (text TEXT PRIMARY KEY, vectors, words)")
        unread = [text for text in dict.fromkeys(texts) if not _find(cache, text)]
        batches = list(batched(unread, BATCH, strict=False))
        for batch in progress(batches, "Reading the catalogue's text", len(batches)):
            readings = self.encoder.read(batch, self.tokens)
            rows = [
                (text, reading.vectors.tobytes(), orjson.dumps(reading.words))
                for text, reading in zip(batch, readings, strict=True)
            ]
            with cache:
                cache.executemany("INSERT OR IGNORE INTO readings VALUES (?, ?, ?)", rows)


def _find(cache: sqlite3.Connection, text: str) -> tuple[bytes, bytes]:
    query = "SELECT vectors, words FROM readings WHERE text = ?"
    found: tuple[bytes, bytes] = cache.execute(query, [text]).fetchone()
    return found
