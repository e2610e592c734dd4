"""What a model version is on disk, and which one is live."""

from model_store.errors import StoreError
from model_store.manifest import Check, DataSummary, Evaluation, Manifest
from model_store.store import ModelStore
from model_store.version import Version

__all__ = ["Check", "DataSummary", "Evaluation", "Manifest", "ModelStore", "StoreError", "Version"]
