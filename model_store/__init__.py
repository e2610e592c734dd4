"""What a model version is on disk, and which one is live."""
