"""The engine: a model version and a list of clicks in, ranked items out."""
