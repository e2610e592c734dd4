"""What an event's type says that the visitor did, whichever platform named it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, get_args

Action = Literal["view", "cart", "remove", "purchase", "refund"]
ACTIONS: tuple[Action, ...] = get_args(Action)

# The words of GA4, Segment, Snowplow, Shopify, Meta's pixel and the public data sets.
SPELLINGS: dict[Action, str] = {
    "view": """view viewed click clicks clicked detail pv view_item select_item view_content
        product_view product_viewed view_product viewed_product product_clicked product_click
        product_detail item_view item_viewed list_click""",
    "cart": """cart carts add add_to_cart added_to_cart add_cart cart_add add_to_basket add_to_bag
        product_added product_added_to_cart""",
    "remove": """remove remove_from_cart removed_from_cart remove_cart cart_remove
        remove_from_basket remove_from_bag product_removed product_removed_from_cart""",
    "purchase": """purchase purchases purchased buy bought order orders ordered transaction
        transaction_item order_completed completed_order checkout_completed ecommerce_purchase
        order_placed placed_order ordered_product product_purchased""",
    "refund": """refund refunds refunded return returned order_refunded refunded_order
        order_cancelled order_canceled cancelled_order""",
}
CACHED_TYPES, MAX_CACHED_LENGTH = 1024, 256


def _folded(word: str) -> str:
    """`Add To Cart`, `add_to_cart` and `addToCart` are one word."""
    return re.sub(r"[\W_]+", "", word.casefold()) or word


USUAL = {_folded(word): action for action, words in SPELLINGS.items() for word in words.split()}


class Actions:
    """Reads types as actions. The shop's `own` words outrank the platforms'."""

    def __init__(self, own: Mapping[str, Action] | None = None) -> None:
        self.own = dict(own or {})
        words = USUAL | {_folded(word): action for word, action in self.own.items()}
        # Visitors choose the types, so both the number and the size of the keys are bounded.
        self._cached = lru_cache(CACHED_TYPES)(lambda type: words.get(_folded(type)))

    def of(self, type: str | None) -> Action | None:
        """None for an unknown word, and for no type."""
        if not type:
            return None
        return (self._cached if len(type) <= MAX_CACHED_LENGTH else self._cached.__wrapped__)(type)


def parse_actions(text: str) -> dict[str, Action]:
    """Read `basket=cart,paid=purchase`. A ValueError names the part that is wrong."""
    own: dict[str, Action] = {}
    meant: dict[str, Action] = {}
    for pair in filter(None, map(str.strip, text.split(","))):
        word, _, name = map(str.strip, pair.rpartition("="))
        if not word:
            raise ValueError(f"{pair!r} is not TYPE=ACTION, as in basket=cart,paid=purchase")
        action = next((each for each in ACTIONS if each == name.casefold()), None)
        if action is None:
            raise ValueError(f"{name!r} is not an action; choose from {', '.join(ACTIONS)}")
        if (earlier := meant.setdefault(_folded(word), action)) != action:
            raise ValueError(f"{word!r} is given as both {earlier} and {action}")
        own[word] = action
    return own
