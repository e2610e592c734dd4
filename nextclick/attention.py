"""Which words of the clicked items drew CoRGi's attention."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import orjson

from nextclick.batching import pad
from nextclick.catalogue import Catalogue
from nextclick.runtime import Graph
from nextclick.tables import Ragged, Table


def attended_words(
    session: list[int], encoder: Graph, tables: Mapping[str, Table], catalogue: Catalogue
) -> dict[str, list[tuple[str, float]]]:
    """For each clicked item, its words by falling share; a word's tokens are added up."""
    if not session:
        return {}
    clicks = pad([session], 1, max(len(session), 2))
    attention = encoder.run({"clicks": clicks}, download=True)["attention"][0, -len(session) :]
    item_ids = catalogue.ids.names(np.array(session, np.int32))
    words_of = Ragged(tables, "token_words")
    explained = {}
    for item, item_id, token_shares in zip(session, item_ids, attention.tolist(), strict=True):
        shares: dict[str, float] = defaultdict(float)
        for word, share in zip(orjson.loads(words_of[item].data), token_shares, strict=False):
            shares[word] += share
        by_share = sorted(shares.items(), key=lambda pair: -pair[1])
        explained[item_id] = [(word, round(share, 4)) for word, share in by_share]
    return explained
