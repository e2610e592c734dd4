"""One `train` or `refresh`, while it lasts. Importing this loads no torch, so it begins at once."""

from dataclasses import dataclass, field
from time import monotonic
from typing import Self

from model_store import Check, ModelStore
from model_store.releases import ReleaseHistory


@dataclass(frozen=True)
class Run:
    at_start: ReleaseHistory
    started: float = field(default_factory=monotonic)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def begin(cls, store: ModelStore) -> Self:
        return cls(store.releases())

    def check_still_current(self, store: ModelStore, parent: str | None) -> Check:
        """No run undoes a rollback. Nor does a refresh, of `parent`, put an older model back."""
        name, now = "still current", store.releases()
        if now.rollbacks != self.at_start.rollbacks or parent not in (None, store.live()):
            detail = f"Version {store.live()} went live while this one was being made."
            return Check.judged(name, False, detail)
        return Check.judged(name, True, "No rollback or release stands in its way.")
