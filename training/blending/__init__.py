"""The second stage: a small network that corrects scores with counts and text."""
