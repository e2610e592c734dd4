"""What the engine answers, and the JSON form of it that HTTP and the command line share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

from pydantic import Field

Source = Literal["model", "popular"]
Attention = dict[str, list[tuple[str, float]]]
"""For each clicked item, its words and their shares of the attention."""


class ListedItem(TypedDict):
    item_id: Annotated[str, Field(examples=["sku-2"])]
    score: Annotated[float, Field(description="Comparable within one version and source.")]


class WordWeight(TypedDict):
    word: str
    weight: float


class ItemAttention(TypedDict):
    item_id: str
    words: list[WordWeight]


class ListReply(TypedDict):
    items: list[ListedItem]
    source: Source
    model_version: str
    recommendation_id: Annotated[
        str | None, Field(description="Echo it in the event of a click on this list.")
    ]
    degraded: NotRequired[Annotated[bool, Field(description="A fault forced popular items.")]]
    attention: NotRequired[Annotated[list[ItemAttention], Field(description="With `explain`.")]]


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
    attention: Attention | None = None

    @property
    def items(self) -> list[ScoredItem]:
        return list(self)

    def __iter__(self) -> Iterator[ScoredItem]:
        return map(ScoredItem, self.item_ids, self.scores, strict=True)

    def __len__(self) -> int:
        return len(self.item_ids)

    def as_reply(self, recommendation_id: str | None = None) -> ListReply:
        reply: ListReply = {
            "items": [
                {"item_id": item_id, "score": score}
                for item_id, score in zip(self.item_ids, self.scores, strict=True)
            ],
            "source": self.source,
            "model_version": self.model_version,
            "recommendation_id": recommendation_id,
        }
        if self.attention is not None:
            reply["attention"] = [
                {"item_id": item_id, "words": [{"word": w, "weight": x} for w, x in words]}
                for item_id, words in self.attention.items()
            ]
        return reply
