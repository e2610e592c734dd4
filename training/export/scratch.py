"""Engines that are only measured, and never published."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from model_store import Manifest
from model_store.tables import Tables
from nextclick import Query, Recommender
from training.export.draft import write_draft
from training.export.graphs import export_graphs
from training.models.model import Model


@dataclass(frozen=True)
class ScratchEngines:
    folder: Path
    manifest: Manifest
    sample: Sequence[Query]

    def open(self, model: Model, tables: Tables) -> Recommender:
        folder = Path(mkdtemp(dir=self.folder))
        return write_draft(folder, self.manifest, tables, export_graphs(model, tables), self.sample)
