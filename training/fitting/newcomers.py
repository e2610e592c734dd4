"""Pretending that some items are new, so that the blend learns what to make of real newcomers."""

import numpy as np

from training.sessions import Sessions
from training.tables.item_tables import NEW_ITEM_SHARE, ItemTables
from training.tables.vectors import ItemEmbeddings

SESSIONS_SEEN = np.array([0, 0, 0, 1, 3, 8])
"""Each pretend newcomer has been in about one of these numbers of sessions."""


def with_newcomers(known: ItemTables, log: Sessions) -> ItemTables:
    """As if a share of the log's items had only been added by `refresh`."""
    assert known.embeddings is not None
    random, clicks = np.random.default_rng(0), known.embeddings.clicks
    new = random.random(len(clicks)) < NEW_ITEM_SHARE
    chance = np.where(new, random.choice(SESSIONS_SEEN, len(clicks)) / np.maximum(clicks, 1), 1)
    remaining = log.keep_clicks(random.random(len(log.clicks)) < chance[log.clicks])
    embeddings = ItemEmbeddings(known.embeddings.weights, clicks * ~new)
    return ItemTables.counted(remaining, embeddings, known.text)
