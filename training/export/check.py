"""The exported graphs against the torch model that they came from."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

from model_store.errors import NextclickError
from nextclick import Query, Recommender
from nextclick.probes import agree
from training.models import Model

SESSIONS_CHECKED = 48


def as_tensors(engine: Recommender) -> dict[str, Tensor]:
    """The engine's own tables, still mapped; nothing writes to them."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return {
            name: torch.from_numpy(table)
            for name, table in engine.tables.items()
            if table.dtype.kind in "fi"
        }


@torch.no_grad()
def check_export(model: Model, engine: Recommender, sample: Sequence[Query]) -> None:
    by_length = sorted(sample, key=lambda query: -len(query.clicks))
    queries = by_length[:: max(len(sample) // SESSIONS_CHECKED, 1)]
    tables, indices = as_tensors(engine), engine.catalogue.ids.indices
    for query, served in zip(
        queries, engine.ignoring_stock().recommend_batch(queries), strict=True
    ):
        if served.source == "popular":
            continue
        clicks = indices(query.clicks)
        clicks = clicks[engine.tables["readable"][clicks]][-engine.manifest.max_clicks :]
        feeds = tables | {"clicks": torch.from_numpy(clicks)[None]}
        candidates = torch.from_numpy(indices(served.item_ids))[None]
        expected = model.score(feeds | model.encode(feeds), candidates)[0].tolist()
        if not agree(served.scores, expected):
            raise NextclickError(
                "The ONNX export gives other scores than torch, so nothing was published. "
                "Install the versions of torch, onnxscript and onnxruntime in constraints.txt."
            )
