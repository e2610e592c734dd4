"""Which words of the clicked items drew CoRGi's attention."""

from collections import defaultdict
from typing import TYPE_CHECKING

import orjson

from nextclick.histories import Histories
from nextclick.results import Attention

if TYPE_CHECKING:
    from nextclick.recommender import Recommender


def attended_words(engine: Recommender, histories: Histories, session: int) -> Attention:
    """For each clicked item, its words by falling share; a word's tokens are added up."""
    assert engine.scoring.encoder
    inputs = histories.inputs([session], engine.manifest.max_clicks)
    attention = engine.scoring.encoder.run(inputs._asdict(), download=True)["attention"]
    explained = {}
    for item, token_shares in zip(inputs.clicks[0].tolist(), attention[0].tolist(), strict=True):
        if not item:
            continue
        shares: dict[str, float] = defaultdict(float)
        words = orjson.loads(engine.tables.token_words[item].data)
        for word, share in zip(words, token_shares, strict=False):
            shares[word] += share
        by_share = sorted(shares.items(), key=lambda pair: -pair[1])
        [item_id] = engine.item_ids.names([item])
        explained[item_id] = [(word, round(share, 4)) for word, share in by_share]
    return explained
