"""A new version from the live one, with new items and clicks and no training."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from model_store import DataSummary, ModelStore, Version
from model_store.errors import NextclickError
from nextclick import Query
from nextclick.catalogue import Product
from training.cutoff import clicks_after, newest_click
from training.export.draft import SAMPLE, describe, sample_queries, store_probes, write_draft
from training.items.knowledge import Knowledge
from training.items.numbering import clicked_items, number_items, renumber
from training.progress import Progress, silent
from training.release import Outcome, release
from training.sessions import Sessions
from training.text.cache import TextReader
from training.text.encoder import encoder_of
from training.text.tables import TOKENS, text_of, text_tables


def refresh(
    log: Sessions | None,
    store: ModelStore,
    *,
    products: Iterable[Product] = (),
    progress: Progress = silent,
) -> Outcome:
    started = monotonic()
    parent = store.open()
    with store.hold(parent.name), store.draft() as folder:
        known, data = Knowledge.read(parent), parent.manifest.data
        known = _with_products(known, products, parent, store, progress)
        notes = []
        if log is not None:
            known = known.grown(number_items(known.item_ids, clicked_items(log)))
            log = renumber(log, known.item_ids)
            fresh = _uncounted(log, known, data)
            notes.append(
                f"Counted {fresh.sum():,} clicks; {(~fresh).sum():,} were from before the cutoff."
            )
            touched = np.maximum.reduceat(fresh, log.offsets[:-1])
            data = _with_clicks(data, log, fresh, touched)
            if touched.any():
                known = known.after(
                    log.keep_sessions(touched), fresh[touched[log.session_of_click]]
                )

        manifest = parent.manifest.model_copy(
            update={"created_at": datetime.now(UTC), "parent": parent.name, "data": data}
            # The parent's figures do not describe this version.
            | {"validation": None, "baselines": {}, "test": None, "learning_curve": []}
        )
        for checkpoint in parent.path.glob("*.safetensors"):
            shutil.copyfile(checkpoint, folder / checkpoint.name)
        graphs = {path.name: path.read_bytes() for path in parent.path.glob("*.onnx")}
        sample = _sample(log, known)
        engine = write_draft(folder, describe(manifest, known), known.tables(), graphs, sample)
        store_probes(engine, sample)
        overtaken = [f"Version {store.live()} went live while this one was being made."]
        objections = [] if store.live() == parent.name else overtaken
        manifest = engine.manifest.model_copy(update={"objections": objections})
        return release(store, engine, manifest, started, notes)


def _with_products(
    known: Knowledge,
    products: Iterable[Product],
    parent: Version,
    store: ModelStore,
    progress: Progress,
) -> Knowledge:
    """A row replaces the item's earlier one; items without a row stay as they are."""
    catalogue = {**known.products, **{product.item_id: product for product in products}}
    grown = replace(known.grown(number_items(known.item_ids, catalogue)), products=catalogue)
    if not known.text:
        return grown
    before, now = (
        [text_of(rows.get(item_id)) for item_id in grown.item_ids]
        for rows in (known.products, catalogue)
    )
    if before == now:
        return grown
    reader = TextReader(encoder_of(parent), store.root, TOKENS if "tokens" in known.text else 0)
    return replace(grown, text=text_tables(now, reader, known.text, before, progress))


def _uncounted(log: Sessions, known: Knowledge, data: DataSummary) -> NDArray[np.bool_]:
    """Clicks after the cutoff, or on an item with none counted. Without times, all are new."""
    if log.some_times is not None:
        files = log.reading["files"]
        untimed = (each["file"] for each in files if not {"time", "date"} & each["columns"].keys())
        raise NextclickError(
            f"{next(untimed, 'One file')} has no dates, and other files have: there is no telling "
            "which of its clicks the live version has counted. Leave it out, or refresh with it "
            "alone."
        )
    if log.times is None or data.cutoff is None:
        return np.ones(len(log.clicks), bool)
    return clicks_after(log, data.cutoff) | ~known.clicked[log.clicks]


def _with_clicks(
    data: DataSummary, log: Sessions, fresh: NDArray[np.bool_], touched: NDArray[np.bool_]
) -> DataSummary:
    return data.model_copy(
        update={
            "events": data.events + int(fresh.sum()),
            "sessions": data.sessions + int(touched.sum()),
            "cutoff": max(filter(None, [data.cutoff, newest_click(log)]), default=None),
            "reading": log.reading,
        }
    )


def _sample(log: Sessions | None, known: Knowledge) -> list[Query]:
    """To tune the index on. Without a sizeable log: single clicks, drawn by popularity."""
    if log is not None and len(log.clicks) >= SAMPLE:
        return sample_queries(log)
    clicks = known.counts.click_counts[:, 0].astype(np.float64)
    items = np.random.default_rng(0).choice(len(clicks), SAMPLE, p=clicks / clicks.sum())
    return [Query([known.item_ids[item]]) for item in items.tolist()]
