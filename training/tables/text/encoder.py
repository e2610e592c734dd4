"""A pretrained text encoder in ONNX form, from the Hugging Face hub or a folder."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from string import punctuation
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from model_store import Version
from model_store.arrays import unit_rows
from model_store.errors import NextclickError
from model_store.manifest import EncoderRecord
from nextclick.runtime import open_session
from training.tables.text.encoder_files import TOKENIZER_FILE, find_encoder

MAX_TOKENS = 64


class Reading(NamedTuple):
    vectors: NDArray[np.float16]
    """The whole text's, then one for each of its first tokens."""
    words: list[str]
    """The word that each of those tokens is part of."""


class TextEncoder:
    def __init__(self, name: str, earlier: EncoderRecord | None = None) -> None:
        """With `earlier`, open the file and revision that it records, if `name` has them."""
        with _explained(name):
            self.record, model, tokenizer_file = find_encoder(name, earlier)
        with _explained(name, f"{TOKENIZER_FILE} is damaged: "):
            tokenizer = Tokenizer.from_file(str(tokenizer_file))
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
        self._markers = set(self._tokenizer.added_tokens)
        with _explained(name, f"{self.record.file} is damaged: "):
            self._session = open_session(model, "cpu", threads=1)
        self._inputs = [node.name for node in self._session.get_inputs()]

    def read(self, texts: Sequence[str], tokens: int) -> list[Reading]:
        """Run the model on each text alone, with a thread for each core.

        A quantised model scales its numbers by the largest in the batch, so in a batch a text's
        vector would depend on the other texts.
        """
        with (
            _explained(self.record.name, "it fails on the catalogue's text: "),
            ThreadPoolExecutor(os.process_cpu_count()) as pool,
        ):
            encoded = [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts))]
            return list(pool.map(lambda ids: self._read_one(ids, tokens), encoded))

    def _read_one(self, ids: list[int], tokens: int) -> Reading:
        row = np.array([ids], np.int64)
        feeds = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": 0 * row}
        states = self._session.run(None, {name: feeds[name] for name in self._inputs})[0][0]
        places = [at for at, token in enumerate(ids) if token not in self._markers]
        vectors = np.vstack([states.mean(0), states[places[:tokens]]])
        words = self._words([ids[at] for at in places], tokens)
        return Reading(unit_rows(vectors).astype(np.float16), words)

    def _words(self, ids: list[int], tokens: int) -> list[str]:
        """The tokenizer gives no offsets: a token belongs to the last word decoded up to it."""
        decode = self._tokenizer.decode
        words = [word.strip(punctuation) or word for word in decode(ids).split()] or [""]
        counts = (len(decode(ids[: at + 1]).split()) for at in range(min(tokens, len(ids))))
        return [words[min(max(count, 1), len(words)) - 1] for count in counts]


def encoder_of(version: Version, name: str | None = None) -> TextEncoder:
    """The one that the version was trained with, which `name` may say where to find."""
    recorded = version.manifest.settings.text_encoder
    assert recorded, "A version with tables of text records its encoder."
    encoder = TextEncoder(name or recorded.name, recorded)
    if encoder.record.checksum != recorded.checksum:
        raise NextclickError(
            f"The text encoder {encoder.record.name} has changed since version {version.name} was "
            "trained, so its vectors would not match. Put the earlier one back, or train afresh."
        )
    return encoder


@contextmanager
def _explained(name: str, fault: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The tokenizer's and ONNX Runtime's errors share no narrower base.
        cause = " ".join(str(error).split()).rstrip(".")
        raise NextclickError(
            f"Cannot use the text encoder {name!r}: {fault}{cause}. Mend that and try again, or "
            "train with another --text-encoder, or without the text: --text-encoder none."
        ) from error
