"""Stopping a long command so that its clean-up runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from app.cli.terminal import complain


@contextmanager
def stoppable() -> Iterator[None]:
    """SIGTERM unwinds the stack as Ctrl-C does, and either ends with the shell's usual status."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second signal must not cut the clean-up short
            raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except BaseException:  # DuckDB and torch report an interruption as errors of their own
        if not received:
            raise
        complain("Stopped.")
        raise typer.Exit(128 + received[0]) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
