"""Writing a version's files, and opening them with the engine that will serve them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from model_store import Manifest
from nextclick import Query, Recommender
from nextclick.probes import record_probes
from nextclick.tables import Table, write_tables
from training.export.tuning import EXACT_UP_TO, tuned_index
from training.items.knowledge import Knowledge
from training.sessions import Sessions

SAMPLE = 600
PROBE_LENGTHS = (1, 2, 3, 5, 8, 13, 21)


def sample_queries(log: Sessions) -> list[Query]:
    """Parts of the latest sessions, as they were when a list was wanted."""
    ends = np.arange(max(len(log.clicks) - 10 * SAMPLE, 0), len(log.clicks))
    ends = ends[:: max(len(ends) // SAMPLE, 1)]
    return [
        Query([log.item_ids[code] for code in log.clicks[start : end + 1].tolist()])
        for start, end in zip(log.offsets[log.session_of_click[ends]], ends, strict=True)
    ]


def describe(manifest: Manifest, knowledge: Knowledge) -> Manifest:
    data = manifest.data.model_copy(update={"items": len(knowledge.item_ids) - 1})
    settings = manifest.settings | {"clock": asdict(knowledge.clock)}
    return manifest.model_copy(update={"data": data, "settings": settings})


def write_draft(
    folder: Path,
    manifest: Manifest,
    tables: Mapping[str, Table],
    graphs: Mapping[str, bytes],
    sample: Sequence[Query],
) -> Recommender:
    """The engine's manifest describes the index too, which is tuned on `sample`."""
    folder.mkdir(exist_ok=True)
    write_tables(folder, tables)
    write_graphs(folder, graphs)
    large = "vectors" in tables and tables["readable"].sum() > EXACT_UP_TO
    index = tuned_index(folder, manifest, sample) if large else None
    return Recommender(folder, manifest.model_copy(update={"index": index}))


def write_graphs(folder: Path, graphs: Mapping[str, bytes]) -> None:
    for name, graph in graphs.items():
        (folder / name).write_bytes(graph)


def store_probes(engine: Recommender, sample: Sequence[Query]) -> None:
    """Runs of real clicks, from one to the cap. They cross sessions, so none is a visitor's."""
    clicks = engine.catalogue.ids.indices(query.clicks[-1] for query in sample)
    readable = engine.tables["readable"]
    # The sample may hold no item that the model can read.
    clicks = np.append(clicks[readable[clicks]], readable.argmax())
    sessions = [np.resize(np.roll(clicks, -7 * n), n) for n in PROBE_LENGTHS]
    sessions.append(np.resize(clicks[:25], engine.manifest.max_clicks))
    everything = engine.ignoring_stock().filters.resolve(Query([]))
    record_probes(engine.folder, engine.ranker, [s.tolist() for s in sessions], everything)
