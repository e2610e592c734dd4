"""What the shop sells now: the feed, the live changes over it, and both in a version's indices."""

from nextclick.catalogue.catalogue import Catalogue

__all__ = ["Catalogue"]
