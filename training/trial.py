"""The model before its refit: it fits the blend, is validated, and faces the release gate."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from model_store import Manifest
from nextclick import Recommender
from nextclick.catalogue import Product
from nextclick.filters import Allowed
from nextclick.tables import FOLDER, Table
from training.blending.calibration import repeat_offset, score_and_repeat
from training.blending.cases import Unseen
from training.blending.fit import fit_blend
from training.blending.newcomers import with_newcomers
from training.evaluation.replay import Ranks, own_items, replay
from training.export.draft import sample_queries, write_draft, write_graphs
from training.export.graphs import export_graphs
from training.gate import clearly_worse
from training.holdout import Holdout, count_until
from training.items.knowledge import Knowledge
from training.items.numbering import clicked_items, number_items, renumber
from training.models import BASELINES, NetworkModel
from training.progress import Progress
from training.recipe import Trained

CALIBRATION_CASES, BLEND_CASES, NEWCOMER_CASES = 12_000, 50_000, 16_000


class Trial:
    """Everything here knows only `holdout.past`, which is in the indices of `trained`."""

    def __init__(
        self,
        scratch: Path,
        manifest: Manifest,
        trained: Trained,
        holdout: Holdout,
        products: Mapping[str, Product],
        text: Mapping[str, Table],
        progress: Progress,
    ) -> None:
        self._scratch, self._manifest, self._holdout = scratch, manifest, holdout
        self._model, self._progress = trained.model, progress
        self._sample = sample_queries(holdout.past)
        self._knowledge = Knowledge.counted(holdout.past, products, trained.learnt, text)
        self.engine = self._open("trial", self._knowledge)
        if isinstance(self._model, NetworkModel):
            self._fit_second_stage(self._model, trained.blend_is_fitted)
            write_graphs(self.engine.folder, export_graphs(self._model, self.engine.tables))
            self.engine = Recommender(self.engine.folder, self.engine.manifest)

    def ranks(self) -> Ranks:
        return replay(self.engine, self._holdout.validation, progress=self._progress)

    def baseline_ranks(self) -> dict[str, Ranks]:
        sessions, ranks = self._holdout.validation, {}
        for name, baseline in BASELINES.items():
            folder = self._scratch / name
            folder.mkdir()
            (folder / FOLDER).symlink_to((self.engine.folder / FOLDER).resolve())
            write_graphs(folder, export_graphs(baseline(), self.engine.tables))
            engine = Recommender(folder, self._manifest)
            ranks[name] = replay(engine, sessions, progress=self._progress)
        return ranks | {"own-items": replay(self.engine, sessions, lister=own_items)}

    def against(self, live: Recommender) -> list[str]:
        """Objections from the validation sessions that came after the live version's cutoff."""
        cutoff, holdout = live.manifest.data.cutoff, self._holdout
        seen, unseen = holdout.validation.split(count_until(holdout.validation, cutoff))
        if not unseen.example_count:
            return []
        # The live version knows the newer items and trends; count them in, as `refresh` would.
        knowledge = self._knowledge
        for part in holdout.blending.split(count_until(holdout.blending, cutoff))[0], seen:
            if len(part):
                item_ids = number_items(knowledge.item_ids, clicked_items(part))
                knowledge = knowledge.after(renumber(part, item_ids))
        engine = self.engine if knowledge is self._knowledge else self._open("level", knowledge)
        mine, theirs = (replay(each, unseen, progress=self._progress) for each in (engine, live))
        return clearly_worse(mine, theirs, f"the live version {live.manifest.version}")

    def _open(self, name: str, knowledge: Knowledge) -> Recommender:
        tables = knowledge.tables()
        graphs = export_graphs(self._model, tables)
        return write_draft(self._scratch / name, self._manifest, tables, graphs, self._sample)

    def _fit_second_stage(self, model: NetworkModel, fitted_before: bool) -> None:
        known, past = self._knowledge, self._holdout.past
        # Never-clicked items would teach the blend that a newcomer is never wanted.
        allowed = Allowed(np.flatnonzero(known.clicked).astype(np.int32))
        unseen = Unseen(renumber(self._holdout.blending, past.item_ids), allowed)
        if head := model.scorer.repeat_head:
            cases = unseen.cases(model, self.engine, score_and_repeat, CALIBRATION_CASES)
            head.offset += repeat_offset(list(cases))
        if blend := model.blend:
            pretended = self._open("newcomers", with_newcomers(known, past))
            real_cases = unseen.cases(model, self.engine, blend.features, BLEND_CASES)
            newcomer_cases = unseen.cases(model, pretended, blend.features, NEWCOMER_CASES)
            fit_blend(blend, [*real_cases, *newcomer_cases], fitted_before)
