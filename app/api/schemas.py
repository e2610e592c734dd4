"""What requests and replies look like, and their limits."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    model_validator,
)

from nextclick.ids import MAX_ID_LENGTH, PLACEHOLDER
from nextclick.query import MAX_K, ExcludeSeen, Query, Source

MAX_BODY_BYTES = 1024 * 1024
MAX_VALUES = 25_000
"""In one body, at any depth. The largest valid request must stay under it."""
MAX_FIELDS = 64
MAX_EVENTS = 500
MAX_CLICKS = 1000
MAX_FILTER_ITEMS = 10_000
MAX_CATEGORIES = 100
MAX_STOCK_CHANGES = 5000
MAX_TYPE_LENGTH = 64
MAX_DAYS_OLD = 7
MAX_HOURS_AHEAD = 24

_is_placeholder = re.compile(PLACEHOLDER).fullmatch


def _digits(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be an integer")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _plausible(moment: datetime) -> datetime:
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    age = time.time() - moment.timestamp()
    if not -MAX_HOURS_AHEAD * 3600 <= age <= MAX_DAYS_OLD * 86_400:
        raise ValueError(
            f"must be at most {MAX_DAYS_OLD} days old and {MAX_HOURS_AHEAD} hours ahead; "
            "leave it out to use the time of arrival"
        )
    return moment


def _not_placeholder(text: str) -> str:
    if _is_placeholder(text):
        raise ValueError(f"must be a real id, and '{text}' is what a missing value turns into")
    return text


Text = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH, pattern=r"\S")]
Id = Annotated[Text, BeforeValidator(_digits, json_schema_input_type=Text | int)]
# What removes or hides takes any id, so that a placeholder that was once stored can be got rid of.
RealText = Annotated[Text, AfterValidator(_not_placeholder)]
RealId = Annotated[Id, AfterValidator(_not_placeholder)]
Timestamp = Annotated[datetime, AfterValidator(_plausible)]
K = Annotated[int, Field(ge=1, le=MAX_K), BeforeValidator(_not_boolean)]


class Input(BaseModel):
    # A misspelt filter or event_id would otherwise be ignored without a sign.
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: Any) -> Any:
        # pydantic describes every unknown field, which for thousands would hold up the worker.
        if isinstance(given, dict) and len(given) > MAX_FIELDS:
            raise ValueError(f"must have at most {MAX_FIELDS} fields")
        return given


class Event(Input):
    item_id: RealId = Field(examples=["sku-1"])
    type: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_TYPE_LENGTH,
        description="Types that the model was not trained on are stored and skipped.",
        examples=["view"],
    )
    timestamp: Timestamp | None = Field(
        None,
        description="ISO 8601 (UTC if it has no zone), or epoch seconds or milliseconds. "
        f"At most {MAX_DAYS_OLD} days old. "
        "If it is missing or in the future, the event gets the time of its arrival.",
        examples=[None],
    )
    event_id: RealId | None = Field(
        None, description="Makes a retry safe: the event is stored once.", examples=["e-81f3"]
    )
    recommendation_id: Text | None = Field(
        None, description="The list in which the item was clicked.", examples=[None]
    )


_EventList = Annotated[list[Event], Field(min_length=1, max_length=MAX_EVENTS, fail_fast=True)]
Events = Annotated[_EventList, BeforeValidator(_listed, json_schema_input_type=Event | _EventList)]
_FilterItems = Annotated[list[Id], Field(max_length=MAX_FILTER_ITEMS, fail_fast=True)]


class _Filters(Input):
    exclude_seen: ExcludeSeen = Field("last", description="Which clicked items to leave out.")
    exclude: _FilterItems = Field([], description="Items to leave out.")
    category: Annotated[
        list[Id], Field(max_length=MAX_CATEGORIES, fail_fast=True), BeforeValidator(_listed)
    ] = Field([], description="Only items in one of these.")
    candidates: _FilterItems | None = Field(None, description="Rank only these items.")
    explain: bool = Field(False, description="Say which words drew a corgi model's attention.")

    def query(self, clicks: Sequence[str], k: int) -> Query:
        return Query(
            clicks, k, self.exclude_seen, self.exclude, self.category, self.candidates, self.explain
        )


class ListOptions(_Filters):
    k: K = Field(20, description="How many items to return.")


class EventOptions(_Filters):
    k: K | None = Field(None, description="If given, the reply holds this many recommendations.")


class ListRequest(ListOptions):
    model_config = ConfigDict(json_schema_extra={"examples": [{"items": ["sku-1"], "k": 5}]})

    items: list[RealId] = Field(
        max_length=MAX_CLICKS, fail_fast=True, description="The clicks, oldest first."
    )


class StockChange(Input):
    item_id: Id = Field(examples=["sku-1"])
    available: StrictBool = Field(examples=[False])


StockChanges = Annotated[list[StockChange], Field(max_length=MAX_STOCK_CHANGES, fail_fast=True)]


class RankedItem(BaseModel):
    item_id: str = Field(examples=["sku-2"])
    score: float = Field(description="Comparable within one version and source.")


class WordWeight(BaseModel):
    word: str
    weight: float


class ItemAttention(BaseModel):
    item_id: str
    words: list[WordWeight]


class RankedList(BaseModel):
    items: list[RankedItem]
    source: Source
    model_version: str
    recommendation_id: str = Field(description="Echo it in the event of a click on this list.")
    degraded: bool = Field(False, description="Present when a fault forced popular items.")
    attention: list[ItemAttention] = Field([], description="Present with `explain`.")


class Receipt(BaseModel):
    stored: int
    duplicates: int = Field(description="Events whose event_id had been stored before.")


class ReceiptWithList(Receipt, RankedList):
    pass


class StoredEvent(BaseModel):
    item_id: str
    type: str | None
    timestamp: datetime


class History(BaseModel):
    events: list[StoredEvent]


class StockReceipt(BaseModel):
    updated: int


class RefusedVersion(BaseModel):
    version: str
    reason: str


class Readiness(BaseModel):
    status: Literal["ready", "degraded", "starting"]
    model_version: str
    model: str
    device: str
    synthetic: bool = Field(description="Whether the model was trained on a simulated shop.")
    redis: Literal["up", "down"]
    refused: RefusedVersion | None = Field(description="The promoted version, if it did not load.")


class Problem(BaseModel):
    detail: str
