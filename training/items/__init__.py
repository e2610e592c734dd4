"""Everything that a version knows about each item, and the tables made from it."""
