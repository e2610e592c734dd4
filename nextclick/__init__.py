"""The engine: a model version and a list of clicks in, ranked items out."""

import os
from typing import TYPE_CHECKING, Any

from nextclick.events import Event
from nextclick.options import ListOptions
from nextclick.query import Query
from nextclick.results import Recommendations

if TYPE_CHECKING:
    from nextclick.recommender import Recommender

__all__ = ["Event", "ListOptions", "Query", "Recommendations", "Recommender"]

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """Import the runtime only when it is wanted, so that the command line starts quickly."""
    if name != "Recommender":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nextclick.recommender import Recommender

    return Recommender
