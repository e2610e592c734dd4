"""What can be an id, whether it comes from a request or from a file."""

import re
from numbers import Integral
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

MAX_ID_LENGTH = 256

PLACEHOLDER = (
    r"NULL|null|\\N|NaN|nan|N/A|n/a|undefined|\[object \w+\]|\(not set\)"
    r"|#N/A|#(?:REF|VALUE|DIV/0)!|#NAME\?"
)
"""What databases, scripts and spreadsheets write where a value is missing.

A pattern for the whole text, in the syntax that Python, pydantic and DuckDB share.
"""
is_placeholder = re.compile(PLACEHOLDER).fullmatch
_NO_VALUE = r"(?:(?i:null|undefined|nil)|None|NaN)"
SENT_BY_MISTAKE = (
    rf"^\s*(?:{PLACEHOLDER}|{_NO_VALUE}(?:[-_:/ ]{_NO_VALUE})*|%5[Bb]object(?:%20|\+)\w+%5[Dd])\s*$"
    r"|[\x00-\x1f]|\{[{%]|\$\{|<%|%(?:7[Bb]|24)%7[Bb]"
)
"""What a page's faulty script sends: a missing value, an unfilled template, a control character.

A pattern to search for. It is wider than `PLACEHOLDER`, because a shop vouches for the ids in its
own files, where `None` or `Nil` may be a product.
"""
_is_mistake = re.compile(SENT_BY_MISTAKE).search


def _digits(value: Any) -> Any:
    is_number = type(value) not in (str, bool) and isinstance(value, Integral)
    return str(value) if is_number else value


def _not_placeholder(text: str) -> str:
    if _is_mistake(text):
        raise ValueError(
            f"must be a real id, and {text!r} is a missing value or an unfilled template, or has a "
            "control character"
        )
    return text


Text = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH, pattern=r"\S")]
Id = Annotated[Text, BeforeValidator(_digits, json_schema_input_type=Text | int)]
# What removes or hides takes any id, so that a placeholder that was once stored can be got rid of.
RealText = Annotated[Text, AfterValidator(_not_placeholder)]
RealId = Annotated[Id, AfterValidator(_not_placeholder)]
