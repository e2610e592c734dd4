"""Reading click logs and catalogues in the shapes that shops export them."""

from training.logs.catalogue import read_catalogue, read_feed
from training.logs.clicks import read_log
from training.logs.errors import LogError, TooManyBadRowsError
from training.logs.options import CatalogueOptions, LogOptions

__all__ = [
    "CatalogueOptions",
    "LogError",
    "LogOptions",
    "TooManyBadRowsError",
    "read_catalogue",
    "read_feed",
    "read_log",
]
