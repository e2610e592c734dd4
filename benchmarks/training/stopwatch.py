"""stopwatch.py COMMAND...: prints its seconds, CPU seconds and peak resident memory in GB.

A process of its own, because Linux starts a child's peak memory at its parent's.
"""

import resource
import subprocess
import sys
from time import perf_counter

started = perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
seconds, usage = perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{seconds:.2f} {usage.ru_utime + usage.ru_stime:.2f} {usage.ru_maxrss * 1024 / 1e9:.2f}")
