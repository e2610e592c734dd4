"""Filling in the report's template."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from model_store import Manifest
from nextclick import Query, Recommender
from nextclick.rank_metrics import MISS
from nextclick.served import served_rank
from training.evaluation.report.comparison import contenders, splits, verdict
from training.logs.read_report import describe_log
from training.sessions import Sessions

EXAMPLES, CLICKS_SHOWN, ITEMS_SHOWN = 6, 5, 5


@dataclass(frozen=True)
class Example:
    """A session's last click as the model would have met it, in titles."""

    clicks: list[str]
    earlier_clicks: int
    listed: list[str]
    target: str
    rank: int | None


def write_report(
    path: Path, manifest: Manifest, recommender: Recommender, sessions: Sessions | None
) -> None:
    """Examples are drawn from `sessions`, which `recommender` should not have been trained on."""
    templates = Environment(
        loader=PackageLoader("training.evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = lambda fraction: f"{100 * (fraction or 0):.1f}"
    templates.filters["count"] = "{:,}".format
    compared, reading = contenders(manifest), manifest.data.reading
    page = templates.get_template("report.html").render(
        manifest=manifest,
        facts=list(describe_log(reading)) if "files" in reading else [],
        contenders=compared,
        verdict=verdict(manifest) if compared[1:] else None,
        splits=[(name, dict(splits(scores))) for name, scores in compared],
        curve=_curve(manifest.learning_curve),
        examples=_examples(recommender, sessions) if sessions else [],
    )
    path.write_text(page, encoding="utf-8")


def _curve(losses: Sequence[float]) -> dict[str, Any] | None:
    """The line's points in a box of 100 by 100, and the losses at its top and bottom."""
    finite = np.array(losses)[np.isfinite(losses)]
    if len(finite) < 2:
        return None
    across = np.linspace(0, 100, len(finite))
    down = 100 * (finite.max() - finite) / (np.ptp(finite) or 1)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
    return {"points": points, "high": finite.max(), "low": finite.min(), "last": finite[-1]}


def _examples(recommender: Recommender, sessions: Sessions) -> list[Example]:
    """Evenly spaced sessions, so that hits and misses appear as they come."""
    catalogue = recommender.catalogue

    def titles(item_ids: Sequence[str]) -> list[str]:
        return [catalogue.title(item) or item for item in item_ids]

    engine, examples = recommender.for_replay(), []
    longer = np.flatnonzero(sessions.lengths > 1)
    spaced = longer[:: max(len(longer) // (4 * EXAMPLES), 1)]
    for *before, target in sessions.keep_sessions(np.isin(range(len(sessions)), spaced)).events():
        [found] = engine.recommend_batch([query := Query(before)])
        if np.isnan(rank := served_rank(engine, query, found.item_ids, target.item_id)):
            continue
        examples.append(
            Example(
                clicks=titles([event.item_id for event in before[-CLICKS_SHOWN:]]),
                earlier_clicks=max(len(before) - CLICKS_SHOWN, 0),
                listed=titles(found.item_ids[:ITEMS_SHOWN]),
                target=titles([target.item_id])[0],
                rank=None if rank == MISS else int(rank),
            )
        )
    return examples[:: max(len(examples) // EXAMPLES, 1)][:EXAMPLES]
