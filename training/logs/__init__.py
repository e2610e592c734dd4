"""Reading click logs and catalogues in the shapes that shops export them."""

from training.logs.catalogue import inspect_catalogue, read_catalogue
from training.logs.clicks import read_log
from training.logs.errors import LogError, TooManyBadRowsError
from training.logs.options import CatalogueOptions, LogOptions

__all__ = [
    "CatalogueOptions",
    "LogError",
    "LogOptions",
    "TooManyBadRowsError",
    "inspect_catalogue",
    "read_catalogue",
    "read_log",
]
