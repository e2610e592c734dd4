"""Sessions stored with their scores at export, and replayed on every load.

Checksums show that the files are whole; this shows that the device and the runtime compute the
same function from them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from pydantic import TypeAdapter, ValidationError

from model_store import StoreError, Version
from nextclick.filters import Allowed
from nextclick.query import StageSeconds
from nextclick.ranker import Job, Ranker

PROBES_FILE = "probes.json"
TOLERANCE = 5e-3


class Probe(NamedTuple):
    clicks: list[int]
    items: list[int]
    """Sorted."""
    scores: list[float]


def record_probes(
    folder: Path, ranker: Ranker, sessions: Sequence[list[int]], allowed: Allowed
) -> None:
    probes = _rank(ranker, [Job(session, allowed, 20) for session in sessions])
    (folder / PROBES_FILE).write_bytes(orjson.dumps([probe._asdict() for probe in probes]))


def read_probes(folder: Path) -> list[Probe]:
    try:
        return TypeAdapter(list[Probe]).validate_json((folder / PROBES_FILE).read_bytes())
    except ValidationError:
        raise StoreError(
            f"Version {folder.name} was refused: it gave no valid scores at export. "
            "Run `nextclick models rollback`, or train again."
        ) from None


def replay_probes(version: Version, ranker: Ranker, device: str) -> None:
    probes = read_probes(version.path)
    jobs = [
        Job(probe.clicks, Allowed(np.array(probe.items, np.int32)), len(probe.items), rank_all=True)
        for probe in probes
    ]
    for stored, replayed in zip(probes, _rank(ranker, jobs), strict=True):
        if stored.items != replayed.items or not agree(stored.scores, replayed.scores):
            raise StoreError(
                f"Version {version.name} was refused: on {device} it gives other scores than were "
                "recorded at export. Try --device cpu, or another release of ONNX Runtime."
            )


def agree(scores: Sequence[float], others: Sequence[float]) -> bool:
    return bool(np.allclose(scores, others, rtol=1e-4, atol=TOLERANCE))


def _rank(ranker: Ranker, jobs: Sequence[Job]) -> list[Probe]:
    probes = {}
    for held, items, scores in ranker.rank(jobs, StageSeconds()):
        for number, its_items, its_scores in zip(held, items, scores, strict=True):
            order = np.argsort(its_items)[np.count_nonzero(its_items == 0) :]
            clicks = jobs[number].clicks
            probes[number] = Probe(clicks, its_items[order].tolist(), its_scores[order].tolist())
    return [probes[number] for number in range(len(jobs))]
