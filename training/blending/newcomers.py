"""Pretending that some items are new, so that the blend learns what to make of real newcomers."""

import numpy as np

from training.items.knowledge import NEW_ITEM_SHARE, Knowledge
from training.items.vectors import Learnt
from training.sessions import Sessions

SESSIONS_SEEN = np.array([0, 0, 0, 1, 3, 8])
"""Each pretend newcomer has been in about one of these numbers of sessions."""


def with_newcomers(knowledge: Knowledge, log: Sessions) -> Knowledge:
    """As if a share of the log's items had only been added by `refresh`."""
    assert knowledge.learnt is not None
    random, clicks = np.random.default_rng(0), knowledge.learnt.clicks
    new = random.random(len(clicks)) < NEW_ITEM_SHARE
    chance = np.where(new, random.choice(SESSIONS_SEEN, len(clicks)) / np.maximum(clicks, 1), 1)
    remaining = log.keep_clicks(random.random(len(log.clicks)) < chance[log.clicks])
    learnt = Learnt(knowledge.learnt.weights, clicks * ~new)
    return Knowledge.counted(remaining, {}, learnt, knowledge.text)
