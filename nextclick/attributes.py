"""How attributes are named, and how people write their values, in a file or a request alike."""

import re

MAX_NAME = 64
MAX_ATTRIBUTES = 500


def attribute_name(header: str) -> str:
    """`Fabric Type` is `fabric_type`."""
    name = re.sub(r"[\W_]+", "_", header.casefold()).strip("_")[:MAX_NAME]
    return "categories" if name == "category" else name
