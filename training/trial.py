"""The model before its refit: it fits the blend, is validated, and faces the release gate."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from model_store import Check, Manifest
from nextclick import Recommender
from nextclick.catalogue import Product
from nextclick.tables import FOLDER, Table, resized
from training.blending.calibration import repeat_offset, score_and_repeat
from training.blending.cases import Unseen
from training.blending.fit import fit_blend
from training.blending.newcomers import with_newcomers
from training.cutoff import clicks_after, sessions_after
from training.evaluation.replay import Ranks, own_items, replay
from training.export.draft import sample_queries, write_draft, write_graphs
from training.export.graphs import export_graphs
from training.gate import MIN_SESSIONS, compare
from training.holdout import Holdout
from training.items.knowledge import Knowledge
from training.items.numbering import clicked_items, number_items, renumber
from training.models import BASELINES, NetworkModel
from training.progress import Progress
from training.recipe import Trained

CALIBRATION_CASES, BLEND_CASES, NEWCOMER_CASES = 12_000, 50_000, 16_000
NEW_SESSIONS = "new sessions"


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

    def against(self, live: Recommender) -> Check:
        """Compare on the validation sessions that began after the live version's cutoff."""
        too_few = Check.skipped(
            NEW_SESSIONS, "Too few sessions are known to be new to the live version."
        )
        cutoff, holdout = live.manifest.data.cutoff, self._holdout
        unseen = holdout.validation.keep_sessions(sessions_after(holdout.validation, cutoff))
        if unseen.usable_count < MIN_SESSIONS:
            return too_few
        # The live version may know days that were held out here: count them in, as `refresh` would.
        level = self._knowledge
        for part in holdout.blending, holdout.validation:
            if len(seen := part.keep_clicks(~clicks_after(part, cutoff))):
                level = level.after(
                    renumber(seen, number_items(level.item_ids, clicked_items(seen)))
                )
        # It was also trained on the items of those days, as only the refit will be. Both skip them.
        clicks = level.counts.click_counts[:, 0]
        recent = clicks > 2 * resized(self._knowledge.counts.click_counts[:, 0], len(clicks))
        skipped = {level.item_ids[item] for item in np.flatnonzero(recent).tolist()}
        kept = np.array([item_id not in skipped for item_id in unseen.item_ids])
        unseen = unseen.keep_clicks(kept[unseen.clicks])
        if unseen.usable_count < MIN_SESSIONS:
            return too_few
        engine = self.engine if level is self._knowledge else self._open("level", level)
        mine, theirs = (replay(each, unseen, progress=self._progress) for each in (engine, live))
        return compare(NEW_SESSIONS, mine, theirs, f"the live version {live.manifest.version}")

    def _open(self, name: str, knowledge: Knowledge) -> Recommender:
        tables = knowledge.tables()
        graphs = export_graphs(self._model, tables)
        return write_draft(self._scratch / name, self._manifest, tables, graphs, self._sample)

    def _fit_second_stage(self, model: NetworkModel, fitted_before: bool) -> None:
        known, past = self._knowledge, self._holdout.past
        # Never-clicked items would teach the blend that a newcomer is never wanted.
        unseen = Unseen(renumber(self._holdout.blending, past.item_ids), known.clicked)
        if head := model.scorer.repeat_head:
            cases = unseen.cases(model, self.engine, score_and_repeat, CALIBRATION_CASES)
            head.offset += repeat_offset(list(cases))
        if blend := model.blend:
            pretended = self._open("newcomers", with_newcomers(known, past))
            real_cases = unseen.cases(model, self.engine, blend.features, BLEND_CASES)
            newcomer_cases = unseen.cases(model, pretended, blend.features, NEWCOMER_CASES)
            fit_blend(blend, [*real_cases, *newcomer_cases], fitted_before)
