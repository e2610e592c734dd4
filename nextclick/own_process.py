"""Work for faiss, away from torch: on macOS their two OpenMP runtimes cannot share a process.

Unlike `multiprocessing`, this does not import the caller's main module, and torch with it.
"""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Any

from model_store.errors import NextclickError


class OwnProcess:
    """A child process that runs functions one at a time, and ends with this object."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._owner: int | None = None
        """The process that may use the child. A fork of it must start a child of its own."""

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        with self._lock:
            if self._owner != os.getpid():
                self._start()
            try:
                outcome: Result | OSError | NextclickError = self._exchange((function, arguments))
            except BaseException:
                # After an interruption, the next call would read the answer to this one.
                self._owner = None
                self._stop()
                raise
        if isinstance(outcome, OSError | NextclickError):
            raise outcome
        return outcome

    def _start(self) -> None:
        command, pipe = [sys.executable, "-P", __file__], subprocess.PIPE
        self._child, self._owner = subprocess.Popen(command, stdin=pipe, stdout=pipe), os.getpid()
        self._stop = weakref.finalize(self, _stop, self._child, self._owner)

    def _exchange(self, job: object) -> Any:
        assert self._child.stdin
        assert self._child.stdout
        try:
            pickle.dump(job, self._child.stdin)
            self._child.stdin.flush()
            return pickle.load(self._child.stdout)
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            raise NextclickError(
                "The process that runs faiss ended early; the machine may lack memory."
            ) from None


def in_own_process[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    return OwnProcess().call(function, *arguments)


def _stop(child: subprocess.Popen[bytes], owner: int) -> None:
    if owner == os.getpid():
        with suppress(BrokenPipeError), child:
            child.kill()


def _do_the_jobs() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # If the parent has gone, end quietly.
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            outcome = function(*arguments)
        except (OSError, NextclickError) as error:
            outcome = error
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _do_the_jobs()
