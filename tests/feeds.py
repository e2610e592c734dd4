"""Catalogues for tests, written as a dict of attributes for each item id."""

import json

from model_store.columns import make_column
from model_store.feed import STANDARD_KINDS, Feed

KINDS = {bool: "flag", str: "text", list: "list", int: "number", float: "number"}


def feed_of(items):
    kinds = {
        name: STANDARD_KINDS.get(name) or KINDS[type(value)]
        for item in items.values()
        for name, value in item.items()
    }
    columns = {
        name: make_column(kind, [item.get(name) for item in items.values()])
        for name, kind in kinds.items()
    }
    return Feed.of(items, columns)


def write_feed(path, items):
    path.write_text("".join(f"{json.dumps({'item_id': it} | items[it])}\n" for it in items))
    return path


def described(products):
    return {
        each.item_id: {"title": each.title, "categories": list(each.categories), "available": True}
        for each in products
    }
