"""Click logs in memory: their sessions, their period, and the parts that are set aside."""

from training.sessions.log import Sessions

__all__ = ["Sessions"]
