"""The command line, timed from outside as a user waits for it."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from training.logs.synthetic import write_shop
from training.sessions.simulator import simulate

NEXTCLICK = Path(sys.executable).with_name("nextclick")
STOPWATCH = Path(__file__).with_name("stopwatch.py")


def timed(*arguments: object) -> list[str]:
    """Seconds, CPU seconds, and the peak resident memory in GB."""
    command = [sys.executable, "-P", STOPWATCH, NEXTCLICK, *map(str, arguments)]
    return subprocess.check_output(command, text=True).split()


def training_on(clicks: int, folder: Path) -> list[str]:
    """The same number of passes at each size; by default a larger log gets fewer."""
    log, _ = write_shop(folder, *simulate(43_000, clicks // 5))
    return timed("train", log, "--epochs", 1, "--store", folder / "models")


def adding_items(folder: Path) -> list[str]:
    """1,000 items join 50,000, given as a whole new catalogue file."""
    log, products = simulate(50_000, 30_000)
    events, items = write_shop(folder / "before", log, products)
    timed("train", events, "--items", items, "--epochs", 1, "--store", folder / "models")
    new = [replace(p, item_id=f"{p.item_id}-xl", title=f"Large {p.title}") for p in products[::50]]
    _, items = write_shop(folder / "after", log, products + new)
    return timed("refresh", "--items", items, "--store", folder / "models")
