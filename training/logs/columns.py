"""Which column holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nextclick.attributes import SOLD_OUT_NAMES, STOCK_NAMES
from training.logs.errors import LogError
from training.logs.platforms import Platform

# The likelier names come first.
ITEM_NAMES = """item_id product_id sku aid article_id item_sku product_sku sku_id stock_code asin
    item_code product_code item product article content_id"""
LOG_NAMES = {
    "session": """session_id session user_session session_key sid visit_id ga_session_id
        invoice_no order_id basket_id""",
    "visitor": """visitor_id anonymous_id user_pseudo_id client_id cookie_id device_id
        full_visitor_id visitor user_id customer_id uid user customer""",
    "item": ITEM_NAMES,
    "time": """timestamp event_timestamp event_time ts datetime event_datetime event_ts
        timestamp_ms clicked_at occurred_at created_at time""",
    "date": "event_date date invoice_date",
    "order": "position timeframe step sequence seq click_order event_order hit_number order",
    "type": "event_type event_name event action action_type behavior_type behavior type",
    "order_id": """order_id transaction_id invoice_no invoice_id order_number order_no purchase_id
        ecommerce.transaction_id properties.order_id""",
}
CATALOGUE_NAMES = {
    "item": f"{ITEM_NAMES} id variant_id variant_sku handle",
    "title": "title name product_title product_name item_title item_name",
    "description": "description product_description item_description body_html body desc",
    "categories": """categories category product_category item_category category_name
        category_path category_code product_type department category_id google_product_category""",
    "available": STOCK_NAMES,
    "sold_out": SOLD_OUT_NAMES,
    "price": "price unit_price current_price selling_price product_price item_price retail_price",
    "sale_price": "sale_price special_price discounted_price discount_price offer_price",
    "regular_price": """regular_price compare_at_price variant_compare_at_price list_price
        original_price""",
    "sale_start": """date_sale_price_starts special_price_from_date special_from_date sale_start
        sale_starts sale_start_date""",
    "sale_end": """date_sale_price_ends special_price_to_date special_to_date sale_end sale_ends
        sale_end_date""",
    "sale_period": "sale_price_effective_date",
    "brand": "brand brands brand_name item_brand product_brand vendor manufacturer",
    "url": "url link product_url product_link permalink item_url",
    "image": "image image_link image_url image_src base_image main_image images picture thumbnail",
    "group": "group item_group_id group_id product_group_id variant_group_id style_id",
    "parent": "parent parent_id parent_sku",
}
NO_PART_OF_NAME = re.compile(r"^g:|:(token|float)(_seq)?$|\((eur|usd|gbp|chf|cad|aud)\)$|[\W_]")
SHARING_ROLES = "order_id", "group", "variant_image"
"""Their columns may also be those of the session, the item and the image."""


class MissingColumnError(LogError):
    """The table lacks a column that it needs."""


@dataclass(frozen=True)
class Layout:
    """The roles that a kind of table has, and how to tell the column for each."""

    usual_names: Mapping[str, str]
    required: Sequence[tuple[str, ...]]
    """A table needs a column for at least one role of each of these groups."""
    flag: str
    """How a user names the column for `{role}`."""
    encoding_flag: str
    named: Mapping[str, str]
    """The columns that the user has named."""
    platforms: Sequence[Platform]

    def platform(self, names: Sequence[str]) -> Platform:
        """The platform whose export has this header, or else one with no peculiarities."""
        keys = set(map(_key, names))
        for platform in self.platforms:
            if all(keys & set(map(_key, sign.split("|"))) for sign in platform.signs.split()):
                return platform
        return Platform()

    def names_for(self, platform: Platform) -> dict[str, str]:
        return {**self.usual_names, **platform.names}

    def match(self, names: Sequence[str]) -> dict[str, int]:
        """The index of the column for each role that can be recognised by its name."""
        keys = [_key(name) for name in names]
        chosen = {
            role: names.index(name) if name in names else keys.index(_key(name))
            for role, name in self.named.items()
            if not name.isdecimal() and _key(name) in keys
        }
        for role, usual in self.names_for(self.platform(names)).items():
            if self.named.get(role) != "none" and role not in chosen:
                taken = [at for other, at in chosen.items() if other != "order_id"]
                found = find_columns(usual, names)
                if free := [at for at in found if at not in taken or role in SHARING_ROLES]:
                    chosen[role] = free[0]
        return chosen

    def choose(self, table: str, names: Sequence[str], shown: Sequence[str]) -> dict[str, int]:
        """The column for each role. `shown` describes the columns in an error."""
        platform = self.platform(names)
        if platform.refusal and "item" not in self.named:
            raise LogError(f"{table} {platform.refusal}.")
        numbered = {
            role: int(name) - 1
            for role, name in self.named.items()
            if name.isdecimal() and 1 <= int(name) <= len(names)
        }
        by_name = self.match(names)
        chosen = {
            role: at
            for role, at in by_name.items()
            if at not in numbered.values() or role == "order_id"
        }
        chosen |= numbered
        for role, name in self.named.items():
            if name != "none" and role not in numbered and _key(name) not in map(_key, names):
                raise self._missing(table, role, shown)
        for group in self.required:
            # One role of a group is kept: the one that the user named, or else the first.
            present = sorted((r for r in group if r in chosen), key=lambda r: r not in self.named)
            if not present:
                raise self._missing(table, group[0], shown)
            for role in present[1:]:
                del chosen[role]
        return {role: chosen[role] for role in self.names_for(platform) if role in chosen}

    def _missing(self, table: str, role: str, shown: Sequence[str]) -> MissingColumnError:
        wanted = f"column {self.named[role]!r}" if role in self.named else f"{role} column"
        listed = ", ".join(f"{n} {name[:40]!r}" for n, name in enumerate(shown[:25], start=1))
        flag = self.flag.format(role=role).replace("_id-", "-id-")
        return MissingColumnError(
            f"{table} has no {wanted} among {listed}; give its name or number with {flag}."
        )


def find_columns(wanted: str, names: Sequence[str]) -> list[int]:
    """The places among `names` of those of `wanted` that are there, in the order of `wanted`."""
    keys = list(map(_key, names))
    return [keys.index(key) for key in map(_key, wanted.split()) if key in keys]


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    """`Session ID`, `sessionId` and RecBole's `session_id:token` are one name."""
    return NO_PART_OF_NAME.sub("", name.strip().casefold()) or name
