"""The record of promotions: the last name is live, and the ones before it are the way back."""

from pathlib import Path

from pydantic import ValidationError

from model_store import disk
from model_store.errors import StoreError
from model_store.version import Stamped

FORMAT_VERSION = 2


class ReleaseHistory(Stamped):
    history: list[str]
    rollbacks: int = 0
    """How often an older version has been put back, so that a run can tell if it was meanwhile."""


def read_history(path: Path) -> ReleaseHistory:
    try:
        text = path.read_bytes()
        Stamped.model_validate_json(text).refuse_newer_than(FORMAT_VERSION, str(path))
        return ReleaseHistory.model_validate_json(text)
    except FileNotFoundError:
        return ReleaseHistory(format_version=FORMAT_VERSION, history=[])
    except OSError as error:
        raise StoreError(
            f"Cannot read {path}: {error.strerror}. The store must be a folder that you can read."
        ) from error
    except ValidationError as error:
        raise StoreError(
            f"{path} is damaged. Delete it, then run `nextclick models promote VERSION`."
        ) from error


def write_history(path: Path, history: list[str], rollbacks: int) -> None:
    releases = ReleaseHistory(format_version=FORMAT_VERSION, history=history, rollbacks=rollbacks)
    disk.replace_text(path, releases.model_dump_json(indent=2))
