"""A model as ONNX graphs. The tables are their inputs, so one export serves any catalogue."""

import logging
import warnings
from collections.abc import Mapping
from copy import deepcopy

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxscript.optimizer import optimize
from torch import Tensor, nn
from torch.export import Dim

from nextclick.ranker import ENCODE_GRAPH, RANK_GRAPH, SEARCH_GRAPH
from nextclick.retrieval import BARRED
from nextclick.tables import Table
from training.models import Model, NetworkModel, join_candidates
from training.networks.base import Tables

OPSET = 18
IR_VERSION = 10
BATCH, LENGTH, RETRIEVED, EXTRAS, ITEMS = FREE_SIZES = 5, 7, 11, 13, 17
"""The sizes traced, by which the free axes are known: no fixed axis may have one of them."""

SEARCH = f"""
<ir_version: {IR_VERSION}, opset_import: ["" : {OPSET}]>
search (float[batch, width] query, float[items, width] vectors, float[biases] bias, int64[1] count)
    => (int32[batch, found] retrieved) {{
    scores = Gemm <transB: int = 1> (query, vectors, bias)
    best, places = TopK (scores, count)
    retrieved = Cast <to: int = {TensorProto.INT32}> (places)
}}
"""

_traced: dict[str, onnx.ModelProto] = {}


class Encode(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, feeds: Tables) -> dict[str, Tensor]:
        return self.model.encode(feeds)


class Rank(Encode):
    def forward(self, feeds: Tables) -> dict[str, Tensor]:
        candidates = join_candidates(feeds["retrieved"], feeds["extras"])
        scores = torch.where(candidates > 0, self.model.score(feeds, candidates), BARRED)
        return {"candidates": candidates, "all_scores": scores}


def export_graphs(model: Model, tables: Mapping[str, Table]) -> dict[str, bytes]:
    """By file name. Only the tables' widths and types matter."""
    feeds = {
        name: torch.zeros(ITEMS, *table.shape[1:], dtype=getattr(torch, table.dtype.name))
        for name, table in tables.items()
        if table.dtype.name in ("float32", "int32")
    }
    feeds["clicks"] = torch.ones(BATCH, LENGTH, dtype=torch.int32)
    graphs = {}
    if isinstance(model, NetworkModel):
        graphs[ENCODE_GRAPH] = _export(Encode(model), feeds)
        graphs[SEARCH_GRAPH] = onnx.parser.parse_model(SEARCH)
    with torch.no_grad():
        feeds |= model.encode(feeds)
    feeds["retrieved"] = torch.ones(BATCH, RETRIEVED, dtype=torch.int32)
    feeds["extras"] = torch.ones(BATCH, EXTRAS, dtype=torch.int32)
    graphs[RANK_GRAPH] = _keep_the_best(_export(Rank(model), feeds))
    return {name: graph.SerializeToString() for name, graph in graphs.items()}


def _export(module: nn.Module, feeds: dict[str, Tensor]) -> onnx.ModelProto:
    """Tracing takes seconds, and a run exports one structure with several sets of weights."""
    structure = repr([(part, getattr(part, "config", None)) for part in module.modules()])
    if structure not in _traced:
        _traced[structure] = _trace(module, feeds)
    model, weights = deepcopy(_traced[structure]), module.state_dict()
    for stored in model.graph.initializer:
        if stored.name in weights:
            stored.CopyFrom(numpy_helper.from_array(weights[stored.name].numpy(), stored.name))
    model = optimize(model)
    read = {name for node in model.graph.node for name in node.input}
    for unread in [feed for feed in model.graph.input if feed.name not in read]:
        model.graph.input.remove(unread)
    for node in model.graph.node:
        del node.metadata_props[:]  # They hold the trainer's file paths.
    return model


def _trace(module: nn.Module, feeds: dict[str, Tensor]) -> onnx.ModelProto:
    free_axes = {
        name: {axis: Dim.DYNAMIC for axis, size in enumerate(feed.shape) if size in FREE_SIZES}
        for name, feed in feeds.items()
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module.eval(),
            kwargs={"feeds": feeds},
            dynamic_shapes={"feeds": free_axes},
            input_names=list(feeds),
            output_names=list(module(feeds)),
            opset_version=OPSET,
            optimize=False,  # It would fold the weights together, and lose their names.
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _keep_the_best(model: onnx.ModelProto) -> onnx.ModelProto:
    """torch cannot export a top k whose k is an input."""
    graph, describe = model.graph, helper.make_tensor_value_info
    graph.input.append(describe("count", TensorProto.INT64, [1]))
    graph.node.append(helper.make_node("TopK", ["all_scores", "count"], ["scores", "places"]))
    graph.node.append(
        helper.make_node("GatherElements", ["candidates", "places"], ["items"], axis=1)
    )
    del graph.output[:]
    graph.output.append(describe("items", TensorProto.INT32, ["batch", "best"]))
    graph.output.append(describe("scores", TensorProto.FLOAT, ["batch", "best"]))
    return model
