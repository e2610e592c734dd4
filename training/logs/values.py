"""Telling from a column's texts whether it holds numbers, flags, dates, lists or just text."""

import html
import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from model_store.arrays import Array
from model_store.columns import Column, Kind, NumberColumn, make_column
from nextclick.attributes import price_readings
from training.logs.catalogue_table import Cells
from training.logs.errors import LogError
from training.logs.options import DateOrder
from training.logs.times import read_times

# These are searched for in an attribute's name.
ID_NAME = re.compile(
    r"(?:^|_)(?:ids?|sku|code|no|number|ref|reference|handle|key|ean|upc|gtin|isbn|mpn|asin|zip"
    r"|phone|parent|model)\d*$|barcode|postcode|postal|zipcode|(?:item|product|category|brand)id$"
)
MONEY_NAME = re.compile(r"price|cost|msrp|rrp|margin")
FLAG_NAME = re.compile(r"^(?:is|has|in|on|use)_")
LIST_NAME = re.compile(r"(?:^|_)(?:tags|labels|keywords|collections|images|skus|sizes|colou?rs)$")

FLAGS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
DIGIT_FLAGS = {"1": 1.0, "1.0": 1.0, "0": 0.0, "0.0": 0.0}
PLAIN_NUMBER = re.compile(r"(?:0|[1-9][0-9]{0,14})(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?")
NUMERAL = re.compile(r"(?!0[0-9]|[0-9]{16})[0-9.,'\u2019\s]+")  # no leading zero, no lost digit
EXPONENT = re.compile(r"-?[0-9](?:\.[0-9]+)?[eE]-[0-9]+")
DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d\d|.{0,20}\b[A-Z][a-z]{2}.*\d\d")
LIST_ENTRY = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")
OVERLONG_ENTITY = re.compile(r"&#\d{10,}")  # Python refuses to convert thousands of digits
HTML_TAG = re.compile(r"(?is)<(script|style)\b.*?(?:</\1>|$)|</?[a-z][^<>]*>")


class AmountError(ValueError):
    def __init__(self, text: str, problem: str) -> None:
        self.text, self.problem = text, problem


def typed_column(name: str, cells: Cells, decimal_point: bool, order: DateOrder | None) -> Column:
    """A column has a kind other than text only if every one of its cells can be read so."""
    texts = cells.texts[1:].tolist()
    if texts and not ID_NAME.search(name):
        # 0 and 1 are numbers unless the name says otherwise: a stock of 1 is no flag.
        flags = FLAGS | (DIGIT_FLAGS if FLAG_NAME.match(name) else {})
        if all(text.casefold() in flags for text in texts):
            return _numbers("flag", [flags[text.casefold()] for text in texts], cells)
        with suppress(AmountError):
            return _numbers("number", _signed_numbers(name, texts, decimal_point), cells)
        if all(len(text) < 60 and DATE.match(text) for text in texts):
            with suppress(LogError):
                if not np.isnan(seconds := read_times(texts, order)).any():
                    return _numbers("date", seconds, cells)
    if separator := _list_separator(name, texts):
        return make_column("list", (entries(text, separator) for text in cells.texts), cells.codes)
    return make_column("text", cells.texts, cells.codes)


def _numbers(kind: Kind, numbers: Sequence[float] | Array, cells: Cells) -> Column:
    return number_column(kind, np.append(np.nan, numbers)[cells.codes])


def number_column(kind: Kind, numbers: Array) -> Column:
    return NumberColumn(kind, np.append(np.nan, numbers))


def _signed_numbers(name: str, texts: list[str], decimal_point: bool) -> Array:
    if all(map(PLAIN_NUMBER.fullmatch, texts)):
        return np.array(texts, np.float64)
    is_money, signs, unsigned = MONEY_NAME.search(name), [], []
    for text in texts:
        signs.append(-1 if text[0] in "-\u2212" else 1)
        digits = f"{abs(float(text)):.20f}" if EXPONENT.fullmatch(text) else text.lstrip("-\u2212")
        if not (price_readings(digits) if is_money else NUMERAL.fullmatch(digits)):
            raise AmountError(text, "is not a number")
        unsigned.append(digits)
    return read_amounts(unsigned, decimal_point) * np.array(signs)


def read_amounts(texts: Sequence[str], decimal_point: bool) -> Array:
    """The amounts of one column, whose other cells settle whether 1,234 is over a thousand.

    `decimal_point` says that where none does, the point in 1.234 is a decimal one.
    """
    if all(map(PLAIN_NUMBER.fullmatch, texts)):
        return np.array(texts, np.float64)
    readings = [price_readings(text) for text in texts]
    if {} in readings:
        raise AmountError(texts[readings.index({})], "is not an amount")
    marks = {mark for reading in readings if len(reading) == 1 for mark in reading}
    unsure = [at for at, reading in enumerate(readings) if len(set(reading.values())) > 1]
    if unsure and not marks:
        spelled = " ".join(texts[at] for at in unsure) + " "
        if decimal_point and "," not in spelled:
            marks = {"."}
        elif len(unsure) < len(texts) and re.search(r"0 |[^\d. ]", spelled):
            # The other amounts are whole, so these are too, unless they look like plain floats.
            marks = {"." if "," in texts[at] else "," for at in unsure}
    if unsure and len(marks) != 1:
        low, high = sorted(readings[unsure[0]].values())
        raise AmountError(texts[unsure[0]], f"could be {low:g} or {high:g}")
    mark = min(marks, default=".")
    return np.array([each[mark if mark in each else min(each)] for each in readings])


def _list_separator(name: str, texts: list[str]) -> str | None:
    if LIST_NAME.search(name):
        return r"(?<!\\),|[|;]"
    sample = texts[:: len(texts) // 100_000 + 1]
    if any(text.startswith(('["', "['")) and text.endswith("]") for text in sample):
        return r"\|"
    if sample and all(text.startswith("[") and text.endswith("]") for text in sample):
        return r"\|"
    # With spaces around it, a bar is more often punctuation, as in a page's title.
    return r"\|" if any("|" in text and " | " not in text for text in sample) else None


def entries(cell: str, separator: str) -> list[str]:
    """The entries of a list, written as JSON, as Python prints one, or with separators."""
    if not (cell.startswith("[") and cell.endswith("]")):
        # Without a semicolon, an ampersand is more likely part of an address than an entity.
        split = re.split(separator, unescaped(cell) if ";" in cell else cell)
        parts = (part.replace("\\,", ",") for part in split)
    else:
        try:
            listed = (each for each in json.loads(cell) if each is not None)
            parts = (_entry_text(each) for each in listed)
        except ValueError, RecursionError:  # pandas and DuckDB write lists that are not JSON
            parts = ("".join(found) for found in LIST_ENTRY.findall(cell[1:-1]))
    return [entry.encode(errors="replace").decode() for part in parts if (entry := part.strip())]


def _entry_text(entry: object) -> str:
    """The platforms' APIs give each image or category as an object."""
    if isinstance(entry, dict):
        entry = entry.get("src") or entry.get("name") or entry.get("url") or entry
    return entry if isinstance(entry, str) else json.dumps(entry)


def without_html(text: str) -> str:
    if "<" not in text and "&" not in text:
        return text
    return " ".join(unescaped(HTML_TAG.sub(" ", text)).split())


def unescaped(text: str) -> str:
    return html.unescape(OVERLONG_ENTITY.sub("", text))
