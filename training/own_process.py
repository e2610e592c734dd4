"""Work for faiss, away from torch: on macOS their two OpenMP runtimes cannot share a process.

Unlike `multiprocessing`, this does not import the caller's main module, and torch with it.
"""

import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from model_store.errors import NextclickError


def in_own_process[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    job = pickle.dumps((function, arguments))
    done = subprocess.run([sys.executable, "-P", __file__], input=job, stdout=subprocess.PIPE)
    if done.returncode:
        raise NextclickError(
            f"The process that runs faiss ended with status {done.returncode}; "
            "the machine may lack memory."
        )
    outcome: Result | OSError = pickle.loads(done.stdout)
    if isinstance(outcome, OSError):
        raise outcome
    return outcome


def _do_the_job() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        outcome = function(*arguments)
    except OSError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _do_the_job()
