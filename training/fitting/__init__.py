"""Fitting a model: the loop that every network shares, and then the second stage."""
