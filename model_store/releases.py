"""The record of promotions: the last name is live, and the ones before it are the way back."""

from pathlib import Path

from pydantic import ValidationError

from model_store import disk
from model_store.errors import StoreError
from model_store.version import Stamped

FORMAT_VERSION = 1


class ReleaseHistory(Stamped):
    history: list[str]


def read_history(path: Path) -> list[str]:
    try:
        text = path.read_bytes()
        Stamped.model_validate_json(text).refuse_newer_than(FORMAT_VERSION, str(path))
        return ReleaseHistory.model_validate_json(text).history
    except FileNotFoundError:
        return []
    except OSError as error:
        raise StoreError(
            f"Cannot read {path}: {error.strerror}. The store must be a folder that you can read."
        ) from error
    except ValidationError as error:
        raise StoreError(
            f"{path} is damaged. Delete it, then run `nextclick models promote VERSION`."
        ) from error


def write_history(path: Path, history: list[str]) -> None:
    releases = ReleaseHistory(format_version=FORMAT_VERSION, history=history)
    disk.replace_text(path, releases.model_dump_json(indent=2))
