"""The options of a list. The HTTP schema, the flags and Python's keywords all derive from these."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)
from pydantic_core import to_jsonable_python

from model_store.errors import NextclickError
from nextclick.attributes import MAX_NAME
from nextclick.ids import Id

MAX_K = 500
MAX_OFFSET = 10_000
MAX_RULES = 32

ExcludeSeen = Literal["none", "last", "all"]
Device = Literal["auto", "cpu", "cuda", "webgpu"]


class QueryError(NextclickError, ValueError):
    """A request for a list that cannot be answered as asked. Its text starts with the option."""

    @property
    def option(self) -> str:
        return str(self).partition(":")[0]


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be an integer")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def is_list(annotation: Any) -> bool:
    """Whether an option holds a list, however it is annotated or made optional."""
    return get_origin(annotation) is list or any(map(is_list, get_args(annotation)))


def _from_json(value: Any) -> Any:
    """A flag or a query string gives an object as JSON."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        raise ValueError('must be JSON, with double quotes, such as {"brand": 3}') from None


def _as_json(value: Any) -> Any:
    """Python's callers filter by dates, tuples and NumPy's numbers."""
    return to_jsonable_python(_from_json(value), fallback=_from_numpy)


def _from_numpy(value: object) -> Any:
    if not hasattr(value, "tolist"):
        raise ValueError(f"no attribute holds a {type(value).__name__}")
    return value.tolist()


def _objects(value: Any) -> Any:
    parsed = map(_from_json, value if isinstance(value, list | tuple) else [value])
    return [each for part in parsed for each in (part if isinstance(part, list) else [part])]


def _names(value: Any) -> Any:
    if not isinstance(_listed(value), list) or not all(type(it) is str for it in _listed(value)):
        return value
    return [name.strip() for each in _listed(value) for name in each.split(",")]


def _in_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or UTC)


K = Annotated[int, Field(ge=1, le=MAX_K), BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(ge=1, le=MAX_OFFSET), BeforeValidator(_not_boolean)]
Ids = Annotated[list[Id], Field(fail_fast=True)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
PlacementName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Filter = Annotated[dict[Name, JsonValue], Field(max_length=MAX_RULES), BeforeValidator(_as_json)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]
Basis = Literal["next", "together", "interests"]


class Scheduled(BaseModel, frozen=True, extra="forbid", serialize_by_alias=True):
    start: Moment | None = Field(default=None, alias="from")
    until: Moment | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.until and self.until <= self.start:
            raise ValueError("until must be later than from")
        return self

    def is_in_force(self) -> bool:
        if self.start is None and self.until is None:
            return True
        now = datetime.now(UTC)
        return (self.start or now) <= now and (self.until is None or now < self.until)


class Boost(Scheduled, frozen=True):
    filter: Filter
    by: float = Field(ge=1e-9, le=1e9, description="Multiplies the odds; under 1 buries.")


class Pin(Scheduled, frozen=True):
    item_id: Id
    position: Count


class ListOptions(BaseModel, frozen=True, extra="forbid", serialize_by_alias=True):
    k: K = Field(default=20, description="How many items to list.")
    placement: PlacementName | None = Field(
        default=None, description="Saved options. Built in: product, cart, home, category."
    )
    basis: Basis = Field(
        default="next",
        description="Score by what comes next, what is bought together, or all of the interests.",
    )
    exclude_seen: ExcludeSeen = Field(
        default="last", description="Which of the visit's own items to leave out."
    )
    exclude_purchased: bool = Field(default=True, description="Leave out what has been bought.")
    exclude_carted: bool = Field(default=True, description="Leave out what is in the cart.")
    exclude: Ids = Field(default=[], description="Leave out these items.")
    categories: Annotated[Ids, BeforeValidator(_listed)] = Field(
        default=[], alias="category", description="Only items in one of these."
    )
    candidates: Ids | None = Field(default=None, description="Rank only these items.")
    keep_candidates: bool = Field(
        default=False, description="List unknown and sold-out candidates too, last."
    )
    filter: Filter = Field(default={}, description="Conditions on attributes, which must all hold.")
    boost: Annotated[list[Boost], BeforeValidator(_objects)] = Field(
        default=[], max_length=MAX_RULES, description="Raise or bury the items that match."
    )
    pin: Annotated[list[Pin], BeforeValidator(_objects)] = Field(
        default=[], max_length=MAX_RULES, description="Put items at fixed positions."
    )
    max_per: Annotated[dict[Name, Count | None], BeforeValidator(_from_json)] = Field(
        default={},
        max_length=MAX_RULES,
        description="At most so many items with one value. For group it is 1 unless set, or null.",
    )
    diversity: float = Field(
        default=0, ge=0, le=1, description="From 0 to 1: give up score for unlike items."
    )
    offset: int = Field(
        default=0, ge=0, le=MAX_OFFSET, description="Skip this many, for a later page."
    )
    as_of: int | None = Field(
        default=None,
        ge=0,
        le=2**53,
        description="The first page's as_of, so that later clicks are ignored.",
    )
    fields: Annotated[list[Name], BeforeValidator(_names)] = Field(
        default=[], max_length=MAX_RULES, description="Add these attributes to each item."
    )
    explain: bool = Field(
        default=False, description="Say where each item came from, and what corgi attended to."
    )

    def overridden_by(self, other: ListOptions) -> Self:
        """With the options that `other` was given in place of these."""
        given = other.model_fields_set & ListOptions.model_fields.keys()
        return self.model_copy(update={name: getattr(other, name) for name in given})

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        try:
            return cls.model_validate(keywords, by_name=True)
        except ValidationError as invalid:
            fault = invalid.errors()[0]
            raise QueryError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


DEFAULT_OPTIONS = ListOptions()
