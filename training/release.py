"""The last steps of `train` and `refresh`: report, publish and, if nothing objects, promote."""

from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic

from model_store import Manifest, ModelStore, Version
from nextclick import Recommender
from training.report import write_report
from training.sessions import Sessions

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Outcome:
    version: Version
    promoted: bool
    seconds: float


def newest_click(log: Sessions) -> datetime | None:
    return None if log.times is None else datetime.fromtimestamp(log.times.max(), UTC)


def release(
    store: ModelStore,
    draft: Recommender,
    manifest: Manifest,
    started: float,
    examples: tuple[Recommender, Sessions] | None = None,
) -> Outcome:
    """`examples` are for the report: an engine, and sessions that it has not seen."""
    write_report(draft.folder / REPORT_FILE, manifest, *(examples or (draft, None)))
    version = store.publish(draft.folder, manifest)
    if not manifest.objections:
        store.promote(version.name)
    return Outcome(version, not manifest.objections, monotonic() - started)
