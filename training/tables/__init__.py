"""The tables of a version: counts, the global graph, text and item vectors."""
