"""Finding a text encoder's files, in a folder or on the Hugging Face hub."""

import os
from pathlib import Path

from model_store.disk import checksum
from model_store.manifest import EncoderRecord

MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER_FILE = "tokenizer.json"
LFS_POINTER = b"version https://git-lfs"


def find_encoder(name: str, earlier: EncoderRecord | None) -> tuple[EncoderRecord, Path, Path]:
    """The record, model and tokenizer. The model is `earlier`'s, if the encoder still has that."""
    if Path(name).is_dir() or name.startswith(("/", ".")):
        name = str(Path(name).resolve())
    source = _Source(name, earlier.revision if earlier and earlier.name == name else None)
    files = list(MODEL_FILES)
    if earlier:  # The checksum identifies the file, so start with those that need no download.
        files.sort(key=lambda file: (file != earlier.file, not source.holds(file)))
    found: dict[str, tuple[str, Path]] = {}
    for file in files:
        if model := source.fetch(file):
            found.setdefault(checksum(model), (file, model))
            if earlier is None or earlier.checksum in found:
                break
    if not found:
        raise FileNotFoundError(f"it has none of {', '.join(MODEL_FILES)}")
    digest = earlier.checksum if earlier and earlier.checksum in found else next(iter(found))
    file, model = found[digest]
    if not (tokenizer := source.fetch(TOKENIZER_FILE)):
        raise FileNotFoundError(f"it has no {TOKENIZER_FILE}")
    record = EncoderRecord(name=name, checksum=digest, file=file, revision=source.revision)
    return record, model, tokenizer


class _Source:
    """A folder, or a repository on the hub. The first file fetched fixes the others' revision."""

    def __init__(self, name: str, revision: str | None) -> None:
        self._name, self.revision = name, revision
        self._is_folder = Path(name).is_absolute()
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

    def holds(self, file: str) -> bool:
        return self._is_folder or isinstance(self._cached(file), str)

    def fetch(self, file: str) -> Path | None:
        """None only if there certainly is no such file. Any other failure is raised."""
        path = self._from_folder(file) if self._is_folder else self._from_hub(file)
        if path:
            with path.open("rb") as stream:
                if stream.read(len(LFS_POINTER)) == LFS_POINTER:
                    raise OSError(f"{file} is only a Git LFS pointer; `git lfs pull` fetches it")
        return path

    def _from_folder(self, file: str) -> Path | None:
        Path(self._name).stat()
        try:
            (path := Path(self._name, file)).lstat()  # `exists` would hide a refusal to read.
        except FileNotFoundError:
            return None
        return path

    def _from_hub(self, file: str) -> Path | None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:  # Once a file is downloaded, or known to be absent, it costs no request.
            path = self._cached(file) or hf_hub_download(self._name, file, revision=self.revision)
        except RemoteEntryNotFoundError:
            return None
        except Exception as error:  # The client's errors share no narrower base.
            raise OSError(f"{file} could not be downloaded ({error.__cause__ or error})") from error
        if not isinstance(path, str):
            return None
        self.revision = Path(path.removesuffix(file)).name  # It lies in snapshots/REVISION/.
        return Path(path)

    def _cached(self, file: str) -> object:
        """The file's path, or a marker if the hub has said that there is none, or else None."""
        from huggingface_hub import try_to_load_from_cache

        return try_to_load_from_cache(self._name, file, revision=self.revision)
