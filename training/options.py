"""What a user can choose about a training run. Importing this loads no torch."""

from typing import Literal, get_args

from pydantic import BaseModel, Field

ModelName = Literal[
    "gce-gnn", "gce-gnn-2hop", "tagnn", "sr-gnn", "fgnn", "corgi", "covisit", "popular"
]
MODEL_NAMES: tuple[str, ...] = get_args(ModelName)
DEFAULT_TEXT_ENCODER = "Xenova/all-MiniLM-L6-v2"
NO_TEXT_ENCODER = "none"


class TrainOptions(BaseModel, frozen=True, extra="forbid"):
    model: ModelName = "gce-gnn"
    epochs: int | None = Field(None, ge=1)
    """By default, chosen from the size of the log."""
    blend: bool = True
    device: Literal["auto", "cpu", "cuda"] = "auto"
    seed: int = Field(0, ge=0)
    warm_start: bool = False
    """Start from the live version's weights."""
    text_encoder: str | None = None
    """A Hugging Face id or a folder; a MiniLM by default; "none" to leave the text unread."""
