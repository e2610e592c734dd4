"""Which texts a run reads, and with which encoder."""

from collections.abc import Mapping, Sequence

from model_store import ModelStore, Version
from model_store.errors import NextclickError
from model_store.feed import Product
from model_store.manifest import EncoderRecord
from model_store.tables import Tables, read_tables
from training.options import DEFAULT_TEXT_ENCODER, NO_TEXT_ENCODER, TrainOptions
from training.progress import Progress
from training.tables.text.cache import TextReader
from training.tables.text.digests import text_of
from training.tables.text.encoder import TextEncoder, encoder_of
from training.tables.text.tables import TOKENS, blank_tables, text_tables


def read_text(
    item_ids: Sequence[str],
    catalogue: Mapping[str, Product],
    store: ModelStore,
    options: TrainOptions,
    reads_tokens: bool,
    start: Version | None,
    progress: Progress,
) -> tuple[Tables, EncoderRecord | None]:
    """There are no tables if there is no text."""
    wanted = options.text_encoder != NO_TEXT_ENCODER
    texts = [text_of(catalogue.get(item_id)) for item_id in item_ids] if wanted else []
    if not any(texts):
        if reads_tokens:
            raise NextclickError(
                f"{options.model} reads the items' words: give --items a catalogue with titles or "
                "descriptions, and a --text-encoder other than none."
            )
        return Tables(), None
    # A network that reads tokens makes sense only of the token vectors that it was trained on.
    same_tokens = start if reads_tokens else None
    if same_tokens:
        encoder = encoder_of(same_tokens, options.text_encoder)
    else:
        earlier = start.manifest.settings.text_encoder if start else None
        name = options.text_encoder or (earlier.name if earlier else DEFAULT_TEXT_ENCODER)
        encoder = TextEncoder(name, earlier)
    reader = TextReader(encoder, store.root, TOKENS if reads_tokens else 0)
    blank = blank_tables(texts, reader, progress)
    if same_tokens:
        blank.token_projection = read_tables(same_tokens.path).token_projection
    return text_tables(texts, reader, blank, progress=progress), encoder.record
