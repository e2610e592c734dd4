"""Sessions stored with their scores at export, and replayed on every load.

Checksums show that the files are whole; this shows that the device and the runtime compute the
same function from them.
"""

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from model_store import StoreError
from nextclick.query import Query

if TYPE_CHECKING:
    from nextclick.recommender import Recommender

REFERENCE_FILE = "probes.json"
TOLERANCE = 5e-3


class Reference(BaseModel):
    clicks: list[int]
    items: list[int]
    """Sorted."""
    scores: list[float]


REFERENCES = TypeAdapter(list[Reference])


def record_reference_scores(engine: Recommender, sessions: Sequence[Sequence[str]]) -> None:
    references = _score(engine, [Query(clicks, exclude_seen="none") for clicks in sessions])
    (engine.folder / REFERENCE_FILE).write_bytes(REFERENCES.dump_json(references))


def check_reference_scores(engine: Recommender) -> None:
    refused, names = f"Version {engine.manifest.version} was refused", engine.item_ids.names
    try:
        references = REFERENCES.validate_json((engine.folder / REFERENCE_FILE).read_bytes())
    except ValidationError:
        raise StoreError(
            f"{refused}: it gave no valid scores at export. "
            "Run `nextclick models rollback`, or train again."
        ) from None
    queries = [
        Query(names(each.clicks), exclude_seen="none", candidates=names(each.items))
        for each in references
    ]
    for stored, replayed in zip(references, _score(engine, queries), strict=True):
        # Format 1 also recorded scores of items that have no vector.
        kept = engine.tables.has_vector[stored.items].tolist()
        items, scores = (list(compress(each, kept)) for each in (stored.items, stored.scores))
        if items != replayed.items or not agree(list(map(float, scores)), replayed.scores):
            raise StoreError(
                f"{refused}: on {engine.device} it gives other scores than were recorded at "
                "export. Try --device cpu, or another release of ONNX Runtime."
            )


def agree(scores: Sequence[float], others: Sequence[float]) -> bool:
    return bool(np.allclose(scores, others, rtol=1e-4, atol=TOLERANCE))


def _score(engine: Recommender, queries: Sequence[Query]) -> list[Reference]:
    references, indices = [], engine.item_ids.indices
    for query, found in zip(queries, engine.recommend_batch(queries), strict=True):
        clicks = indices(event.item_id for event in query.events).tolist()
        pairs = sorted(zip(indices(found.item_ids).tolist(), found.scores, strict=True))
        scores = {item: score for item, score in pairs if engine.tables.has_vector[item]}
        references.append(Reference(clicks=clicks, items=[*scores], scores=[*scores.values()]))
    return references
