"""Closed-loop load: each connection sends its next request as soon as it has a reply."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from benchmarks.load.rig import HOST
from benchmarks.load.traffic import LAP, Request

SCRIPT = Path(__file__).with_suffix(".lua")
_first_laps = count(0, 10_000)


@dataclass(frozen=True)
class Run:
    requests: int
    seconds: float
    median_ms: float
    failed: int
    fallbacks: int
    """Lists of popular items, which cost less than the model's and would flatter the rate."""

    @property
    def rate(self) -> float:
        return (self.requests - self.failed) / self.seconds


def run(port: int, requests: Sequence[Request], seconds: int, connections: int = 32) -> Run:
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"\0".join(map(bytes, requests)))
        file.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(SCRIPT)]
        script_arguments = [file.name, LAP, str(next(_first_laps))]
        command = ["wrk", *options, f"http://{HOST}:{port}", "--", *script_arguments]
        output = subprocess.check_output(command)
    return Run(**json.loads(output.splitlines()[-1]))
