"""The admin routes for single items, whose changes take effect at once on every replica."""

from typing import Annotated, Any, TypedDict

from fastapi import Body
from pydantic import ConfigDict, Field, JsonValue

from app.api.access import Level, Routes
from app.api.refusals import Refusal, invalid
from app.api.schemas import Input, Problem
from app.worker import Worker
from model_store.changes import Change
from model_store.columns import Kind
from model_store.feed import WITHDRAWN
from nextclick.attribute_values import checked_name, checked_value
from nextclick.attributes import MAX_ATTRIBUTES, STOCK_FIELDS
from nextclick.catalogue import Catalogue
from nextclick.catalogue.live_changes import kind_of_value
from nextclick.ids import Id, Text, is_placeholder

MAX_ITEMS = 5000
UNKNOWN: dict[int | str, dict[str, Any]] = {404: {"model": Problem, "description": "No such item."}}


class ItemChange(Input):
    """Any attributes may follow the id. `null` hands one back to the feed."""

    model_config = ConfigDict(
        extra="allow", json_schema_extra={"examples": [{"item_id": "sku-1", "available": False}]}
    )
    __pydantic_extra__: dict[str, JsonValue]
    item_id: Id


class ChangeReceipt(TypedDict):
    updated: int
    new: Annotated[list[str], Field(description="Ids that neither model nor catalogue had.")]
    new_attributes: list[str]


def item_routes(worker: Worker) -> Routes:
    router, catalogue = Routes(Level.ADMIN, worker.settings), worker.catalogue

    def known(item_ids: list[str]) -> list[bool]:
        in_model = worker.models.live.item_ids.indices(item_ids).tolist()
        in_feed, changed = (
            catalogue.now.feed.item_ids.indices(item_ids),
            catalogue.now.changes.items,
        )
        found = zip(item_ids, in_model, in_feed.tolist(), strict=True)
        return [bool(item or row) or item_id in changed for item_id, item, row in found]

    def require(item_id: str) -> None:
        if not known([item_id])[0]:
            raise Refusal(404, "Neither the catalogue nor the live model has this item.")

    @router.patch("/items", responses={409: {"model": Problem, "description": "Too many are set."}})
    async def change_items(
        body: Annotated[list[ItemChange], Body(max_length=MAX_ITEMS, fail_fast=True)],
    ) -> ChangeReceipt:
        """Set attributes of known or new items, until the feed's value for them changes."""
        item_ids, stamp = [each.item_id for each in body], catalogue.feed_stamp()
        are_known, new_kinds = known(item_ids), dict[str, Kind]()
        rows = catalogue.now.feed.item_ids.indices(item_ids).tolist()
        changes = [
            Change("item", sent.item_id, name, value, stamp)
            for place, (sent, row, is_known) in enumerate(zip(body, rows, are_known, strict=True))
            for name, value in _fields(catalogue.now, sent, row, is_known, new_kinds, place).items()
        ]
        await catalogue.change(changes)
        new = (
            item_id for item_id, is_known in zip(item_ids, are_known, strict=True) if not is_known
        )
        return {
            "updated": len(set(item_ids)),
            "new": list(dict.fromkeys(new)),
            "new_attributes": list(new_kinds),
        }

    @router.get("/items/{item_id}", responses=UNKNOWN)
    async def read_item(item_id: Text) -> dict[str, Any]:
        """The item as it is served. `live_changes` names the fields that are not the feed's."""
        require(item_id)
        live = catalogue.now.live_fields(item_id, row := catalogue.now.row_of(item_id))
        changed = sorted(name for name in live if name != WITHDRAWN or live[name])
        return catalogue.now.as_served(item_id, row) | {"live_changes": changed}

    @router.delete("/items/{item_id}", status_code=204, responses=UNKNOWN)
    async def withdraw_item(item_id: Text) -> None:
        """Keep it out of every list, whatever its stock, until a PATCH sets `available`."""
        require(item_id)
        await catalogue.change([Change("item", item_id, WITHDRAWN, True, catalogue.feed_stamp())])

    return router


def _fields(
    catalogue: Catalogue,
    sent: ItemChange,
    row: int,
    is_known: bool,
    new_kinds: dict[str, Kind],
    place: int,
) -> dict[str, Any]:
    """The item's changes, checked. Adds the attributes that no item has had to `new_kinds`."""
    fields: dict[str, Any] = {}
    for given, value in sent.__pydantic_extra__.items():
        try:
            name = given if catalogue.kind_of(given) and given != WITHDRAWN else checked_name(given)
            kind = catalogue.kind_of(name) or new_kinds.get(name)
            if value is not None and kind is None:
                if len(catalogue.changes.kinds) + len(new_kinds) >= MAX_ATTRIBUTES:
                    raise ValueError(f"there can be at most {MAX_ATTRIBUTES} attributes")
                kind = new_kinds[name] = kind_of_value(value)
            fields[name] = None if value is None or not kind else checked_value(name, kind, value)
        except ValueError as error:
            raise invalid(str(error), "body", place, given[:100]) from None
    _refuse_mistakes(catalogue, sent, fields, is_known, place)

    # The latest word wins: an item that is said to be available is no longer withdrawn.
    is_launch = not is_known and any(value is not None for value in fields.values())
    if is_launch or (fields.get("available") and catalogue.is_withdrawn(sent.item_id, row)):
        fields[WITHDRAWN] = False
    elif "available" in fields and fields["available"] is None:
        live = catalogue.live_fields(sent.item_id, row)
        # A launched item that the feed lacks stays listed while it has other fields.
        is_launched = not row and bool(live.keys() - fields.keys() - {WITHDRAWN})
        if WITHDRAWN in live:
            fields[WITHDRAWN] = False if is_launched else None
    # The stock decides from here on, unless the shop has taken the item off sale outright.
    gives_stock = "available" not in fields and not STOCK_FIELDS.isdisjoint(fields)
    if gives_stock and catalogue.live_fields(sent.item_id, row).get("available"):
        fields["available"] = None
    return fields


def _refuse_mistakes(
    catalogue: Catalogue, sent: ItemChange, fields: dict[str, Any], is_known: bool, place: int
) -> None:
    if not fields:
        raise invalid("Give at least one attribute, such as available", "body", place)
    if not is_known and is_placeholder(sent.item_id) and fields.get("available") is not False:
        raise invalid("is a placeholder for a missing value, not an id", "body", place, "item_id")
    if not is_known and sent.item_id != sent.item_id.strip():
        raise invalid("begins or ends with a space", "body", place, "item_id")
    if not is_known and (product := catalogue.feed.product_of(sent.item_id)):
        problem = f"is a variant of {product!r}, and the catalogue holds products; change that one"
        raise invalid(problem, "body", place, "item_id")
    if "sale_price" in fields and "price" not in fields:
        raise invalid("give price too, as what the item costs now", "body", place, "sale_price")
    if (fields.get("price") or 0) < 0:
        raise invalid("cannot be negative", "body", place, "price")
    for name in fields.keys() & STOCK_FIELDS if "available" not in fields else ():
        if isinstance(fields[name], str | list):
            raise invalid("give available too, as true or false", "body", place, name)
