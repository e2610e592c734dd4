"""Lines of an order that are no products, such as postage, which shops list among their items."""

import re

import numpy as np

from model_store.columns import Column, NumberColumn, TextColumn

CHARGES = "carriage|postage|shipping|delivery|freight|fees?|charges?|surcharge"
QUALIFIERS = (
    "next|same|day|express|standard|priority|international|extra|additional|and|packing|handling"
    "|bank|card|service|protection|insurance|costs?"
)
WORD = f"(?:{CHARGES}|{QUALIFIERS})"
CHARGE_TITLE = re.compile(
    rf"(?i)(?:(?:{QUALIFIERS})[ &/-]+)*(?:{CHARGES})(?:[ &/-]+{WORD})*".encode()
)
LONGEST = 40


def flag_charges(titles: Column | None) -> NumberColumn | None:
    """True where the whole title names a charge: "Carriage Clock" is a product."""
    if not isinstance(titles, TextColumn):
        return None
    text, offsets = titles.cells.text.values.data, titles.cells.text.offsets
    short = np.flatnonzero(np.diff(offsets) <= LONGEST)
    places = zip(short.tolist(), offsets[short].tolist(), offsets[short + 1].tolist(), strict=True)
    codes = [code for code, start, end in places if CHARGE_TITLE.fullmatch(text[start:end])]
    if not codes:
        return None
    return NumberColumn("flag", np.where(np.isin(titles.codes, codes), 1.0, np.nan))
