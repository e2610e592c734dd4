"""The description that a version carries of itself, stored as `manifest.json`."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel

FORMAT_VERSION = 2


class Check(BaseModel, frozen=True):
    """What one check of the release gate found."""

    name: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str

    @classmethod
    def judged(cls, name: str, passed: bool, detail: str) -> Self:
        return cls(name=name, outcome="passed" if passed else "failed", detail=detail)

    @classmethod
    def skipped(cls, name: str, reason: str) -> Self:
        return cls(name=name, outcome="skipped", detail=reason)


class DataSummary(BaseModel):
    """What a version has learnt from."""

    events: int
    sessions: int
    items: int
    cutoff: datetime | None = None
    """The time of the newest click; None if the log has no times."""
    event_types: list[str] | None = None
    """The types trained on; None if the log has no types, so that every type counts."""
    synthetic: bool = False
    reading: dict[str, Any] = {}
    """How the log was read: the columns chosen and the rows rejected."""


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    version: str = ""
    """The folder's name, set on publishing."""
    created_at: datetime
    trained_at: datetime | None = None
    """Earlier than `created_at` for a version that `refresh` made."""
    model: str
    parent: str | None = None
    """The version that this one was refreshed or warm-started from."""
    data: DataSummary
    max_clicks: int
    """The model reads this many of a session's latest known clicks."""
    settings: dict[str, Any] = {}
    index: dict[str, Any] | None = None
    """The search index's tuned parameters and measured recall; None if search is exact."""
    learning_curve: list[float] = []
    """Mean training loss, at evenly spaced points of the validation fit."""
    validation: dict[str, Any] | None = None
    baselines: dict[str, dict[str, Any]] = {}
    """Each baseline on the validation sessions, shaped like `validation`."""
    test: dict[str, Any] | None = None
    checks: list[Check] = []
    objections: list[str] = []
    """Why the release gate refused this version; promoting it then needs force."""
    checksums: dict[str, str] = {}
    """Every other file of the version, by relative path; set on publishing."""
