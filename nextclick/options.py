"""The options of a list. The HTTP schema, the flags and Python's keywords all derive from these."""

from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from model_store.errors import NextclickError
from nextclick.ids import Id

MAX_K = 500

ExcludeSeen = Literal["none", "last", "all"]
Device = Literal["auto", "cpu", "cuda", "webgpu"]


class QueryError(NextclickError, ValueError):
    """A request for a list that cannot be answered as asked."""


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be an integer")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def is_list(annotation: Any) -> bool:
    """Whether an option holds a list, however it is annotated or made optional."""
    return get_origin(annotation) is list or any(map(is_list, get_args(annotation)))


K = Annotated[int, Field(ge=1, le=MAX_K), BeforeValidator(_not_boolean)]
Ids = Annotated[list[Id], Field(fail_fast=True)]


class ListOptions(BaseModel, frozen=True, extra="forbid"):
    k: K = Field(default=20, description="How many items to list.")
    exclude_seen: ExcludeSeen = Field(
        default="last", description="Which of the session's own items to leave out."
    )
    exclude: Ids = Field(default=[], description="Leave out these items.")
    categories: Annotated[Ids, BeforeValidator(_listed)] = Field(
        default=[], validation_alias="category", description="Only items in one of these."
    )
    candidates: Ids | None = Field(default=None, description="Rank only these items.")
    explain: bool = Field(default=False, description="Say which words drew corgi's attention.")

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
