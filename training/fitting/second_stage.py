"""Fitting the repeat offset and the blend, on the exported engine's own candidates."""

from nextclick import Recommender
from training.export.draft import write_graphs
from training.export.graphs import export_graphs
from training.export.scratch import ScratchEngines
from training.fitting.blend import fit_blend
from training.fitting.calibration import repeat_offset, score_and_repeat
from training.fitting.cases import Unseen
from training.fitting.newcomers import with_newcomers
from training.models.model import NetworkModel
from training.sessions.holdout import Holdout
from training.sessions.numbering import renumber
from training.tables.item_tables import ItemTables

CALIBRATION_CASES, BLEND_CASES, NEWCOMER_CASES = 12_000, 50_000, 16_000


def fit_second_stage(
    model: NetworkModel,
    known: ItemTables,
    holdout: Holdout,
    engines: ScratchEngines,
    fitted_before: bool,
) -> Recommender:
    """Change the model, and give its engine. `known` holds only the past of the holdout."""
    engine = engines.open(model, known.tables())
    # Never-clicked items would teach the blend that a newcomer is never wanted.
    unseen = Unseen(renumber(holdout.blending, holdout.past.item_ids), known.clicked)
    if head := model.scorer.repeat_head:
        cases = unseen.cases(model, engine, score_and_repeat, CALIBRATION_CASES)
        head.offset += repeat_offset(list(cases))
    if blend := model.blend:
        pretended = engines.open(model, with_newcomers(known, holdout.past).tables())
        real_cases = unseen.cases(model, engine, blend.features, BLEND_CASES)
        newcomer_cases = unseen.cases(model, pretended, blend.features, NEWCOMER_CASES)
        fit_blend(blend, [*real_cases, *newcomer_cases], fitted_before)
    write_graphs(engine.folder, export_graphs(model, engine.tables))
    return Recommender(engine.folder, engine.manifest)
