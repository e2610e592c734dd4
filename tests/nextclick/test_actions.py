import pytest

from nextclick.actions import Actions, parse_actions


@pytest.mark.parametrize(
    ("action", "types"),
    [
        ("view", ["view_item", "Product Viewed", "ViewContent", "clicks"]),
        ("cart", ["add_to_cart", "addtocart", "AddToCart", "Product Added", " CART "]),
        ("remove", ["remove-from-cart", "Product Removed", "product_removed_from_cart"]),
        ("purchase", ["Order Completed", "transaction", "checkout_completed", "orders"]),
        ("refund", ["refund", "Order Refunded"]),
        (None, [None, "", "?", "view_cart", "add_to_wishlist", "begin_checkout", "x" * 1000]),
    ],
)
def test_the_platforms_spellings(action, types):
    assert set(map(Actions({}).of, types)) == {action}


def test_the_shops_own_words_come_first():
    actions = Actions(parse_actions(" Basket = Cart, order=view,купить=purchase, +=cart,"))
    types = "BASKET", "Order", "Купить", "+", "-", "buy"
    assert list(map(actions.of, types)) == ["cart", "view", "purchase", "cart", None, "purchase"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("basket", "not TYPE=ACTION"),
        ("=cart", "not TYPE=ACTION"),
        ("cart=basket", "'basket' is not an action"),
        ("paid=cart,PAID=purchase", "both cart and purchase"),
    ],
)
def test_a_wrong_mapping_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_actions(text)
