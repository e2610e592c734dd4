"""What the engine is asked, and what it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from model_store.errors import NextclickError

MAX_K = 500

ExcludeSeen = Literal["none", "last", "all"]
Source = Literal["model", "popular"]
Device = Literal["auto", "cpu", "cuda", "webgpu"]


class QueryError(NextclickError, ValueError):
    """A request for a list that cannot be answered as asked."""


@dataclass(slots=True)
class Query:
    """One request for a list, in the shop's own item ids."""

    clicks: Sequence[str]
    """Oldest first. Unknown items are skipped."""
    k: int = 20
    exclude_seen: ExcludeSeen = "last"
    exclude: Sequence[str] = ()
    categories: Sequence[str] = ()
    """If any are given, an item must be in at least one."""
    candidates: Sequence[str] | None = None
    """If given, only these are ranked."""
    explain: bool = False
    """Also report which words drew the attention; only `corgi` can."""

    def __post_init__(self) -> None:
        for name in ("clicks", "exclude", "categories", "candidates"):
            if isinstance(value := getattr(self, name), str):
                raise QueryError(f"{name} must be a list, such as [{value!r}], not one string")
        if not 1 <= self.k <= MAX_K:
            raise QueryError(f"k must be between 1 and {MAX_K}, not {self.k}")
        if self.exclude_seen not in ("none", "last", "all"):
            raise QueryError(f"exclude_seen must be none, last or all, not {self.exclude_seen!r}")

    def excluded(self) -> Sequence[str]:
        if self.exclude_seen == "none":
            return self.exclude
        return [*self.exclude, *(self.clicks if self.exclude_seen == "all" else self.clicks[-1:])]


class ScoredItem(NamedTuple):
    item_id: str
    score: float


@dataclass(slots=True)
class Recommendations:
    """A ranked list, best first. Iterating gives `ScoredItem`s."""

    item_ids: list[str]
    scores: list[float]
    source: Source
    model_version: str
    attention: dict[str, list[tuple[str, float]]] | None = None
    """On request: for each clicked item, its words and their share of the attention."""

    @property
    def items(self) -> list[ScoredItem]:
        return list(self)

    def __iter__(self) -> Iterator[ScoredItem]:
        return map(ScoredItem, self.item_ids, self.scores, strict=True)

    def __len__(self) -> int:
        return len(self.item_ids)

    def as_reply(self) -> dict[str, Any]:
        """The JSON form that HTTP and the command line share."""
        reply: dict[str, Any] = {
            "items": [
                {"item_id": item_id, "score": score}
                for item_id, score in zip(self.item_ids, self.scores, strict=True)
            ],
            "source": self.source,
            "model_version": self.model_version,
        }
        if self.attention is not None:
            reply["attention"] = [
                {"item_id": item_id, "words": [{"word": w, "weight": x} for w, x in words]}
                for item_id, words in self.attention.items()
            ]
        return reply


@dataclass(slots=True)
class StageSeconds:
    """Where a batch spent its time; the engine adds to it."""

    model: float = 0.0
    retrieval: float = 0.0
