"""Which texts a run reads, and with which encoder."""

from collections.abc import Mapping, Sequence

from model_store import ModelStore, Version
from model_store.errors import NextclickError
from nextclick.catalogue import Product
from nextclick.tables import Table, read_tables
from training.networks import NETWORKS
from training.options import DEFAULT_TEXT_ENCODER, NO_TEXT_ENCODER, TrainOptions
from training.progress import Progress
from training.text.cache import TextReader
from training.text.encoder import TextEncoder, encoder_of, recorded_encoder
from training.text.tables import TOKENS, blank_tables, text_of, text_tables


def read_text(
    item_ids: Sequence[str],
    catalogue: Mapping[str, Product],
    store: ModelStore,
    options: TrainOptions,
    start: Version | None,
    progress: Progress,
) -> tuple[dict[str, Table], TextEncoder | None]:
    """No tables if there is no text, or the model has no use for it."""
    if options.model not in NETWORKS:
        return {}, None
    reads_tokens = "tokens" in NETWORKS[options.model][0].tables
    wanted = options.text_encoder != NO_TEXT_ENCODER
    texts = [text_of(catalogue.get(item_id)) for item_id in item_ids] if wanted else []
    if not any(texts):
        if reads_tokens:
            raise NextclickError(
                f"{options.model} reads the items' words: give --items a catalogue with titles or "
                "descriptions, and a --text-encoder other than none."
            )
        return {}, None

    if reads_tokens and start:  # Its weights make sense only of the same token vectors.
        encoder = encoder_of(start, options.text_encoder)
        kept = {"token_projection": read_tables(start.path)["token_projection"]}
    else:
        earlier = recorded_encoder(start) if start else None
        name = options.text_encoder or (earlier.name if earlier else DEFAULT_TEXT_ENCODER)
        encoder, kept = TextEncoder(name, earlier), {}
    reader = TextReader(encoder, store.root, TOKENS if reads_tokens else 0)
    blank = blank_tables(texts, reader, progress) | kept
    return text_tables(texts, reader, blank, progress=progress), encoder
