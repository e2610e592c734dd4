"""A pretrained text encoder in ONNX form, from the Hugging Face hub or a folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from string import punctuation
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from model_store import Version
from model_store.disk import checksum
from model_store.errors import NextclickError
from nextclick.runtime import open_session
from nextclick.tables import unit_rows

MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
MAX_TOKENS = 64


class Reading(NamedTuple):
    vectors: NDArray[np.float16]
    """The whole text's, then one for each of its first tokens."""
    words: list[str]
    """The word that each of those tokens is part of."""


class TextEncoder:
    def __init__(self, name: str) -> None:
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        model = _fetch(name, MODEL_FILES)
        self.fingerprint = checksum(model)
        tokenizer = Tokenizer.from_file(str(_fetch(name, ["tokenizer.json"])))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._markers = set(self._tokenizer.added_tokens)
        self._session = open_session(model, "cpu", threads=0)

    def read(self, texts: Sequence[str], tokens: int) -> list[Reading]:
        """Texts of like length are cheapest to read together."""
        encoded = [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts))]
        ids = np.zeros((len(texts), max(map(len, encoded))), np.int64)
        mask = np.zeros_like(ids)
        for row, its_ids in enumerate(encoded):
            ids[row, : len(its_ids)], mask[row, : len(its_ids)] = its_ids, 1
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        wanted = {node.name: feeds[node.name] for node in self._session.get_inputs()}
        readings = []
        for its_ids, states in zip(encoded, self._session.run(None, wanted)[0], strict=True):
            places = [at for at, token in enumerate(its_ids) if token not in self._markers]
            vectors = np.vstack([states[: len(its_ids)].mean(0), states[places[:tokens]]])
            words = self._words([its_ids[at] for at in places], tokens)
            readings.append(Reading(unit_rows(vectors).astype(np.float16), words))
        return readings

    def _words(self, ids: list[int], tokens: int) -> list[str]:
        """The tokenizer gives no offsets: a token belongs to the last word decoded up to it."""
        decode = self._tokenizer.decode
        words = [word.strip(punctuation) or word for word in decode(ids).split()] or [""]
        counts = (len(decode(ids[: at + 1]).split()) for at in range(min(tokens, len(ids))))
        return [words[min(max(count, 1), len(words)) - 1] for count in counts]


def encoder_of(version: Version, name: str | None = None) -> TextEncoder:
    """The one that the version was trained with, which `name` may say where to find."""
    recorded = version.manifest.settings["text_encoder"]
    encoder = TextEncoder(name or recorded["name"])
    if encoder.fingerprint != recorded["checksum"]:
        raise NextclickError(
            f"The text encoder {encoder.name} has changed since version {version.name} was "
            "trained, so its vectors would not match. Put the earlier one back, or train afresh."
        )
    return encoder


def _fetch(name: str, files: Sequence[str]) -> Path:
    """The first of these files that the encoder has."""
    if Path(name).is_dir():
        for file in files:
            if (Path(name) / file).is_file():
                return Path(name) / file
    else:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download

        for offline in (True, False):  # Once downloaded, it is used with no request at all.
            for file in files:
                with suppress(OSError, ValueError):
                    return Path(hf_hub_download(name, file, local_files_only=offline))
    raise NextclickError(
        f"Cannot get {files[-1]} of the text encoder {name!r}. Check the name and the network, "
        "give --text-encoder a folder with that file, or skip the text: --text-encoder none."
    )
