"""What a person sees: results on standard output, and progress on standard error."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

PIPED_WIDTH = 400  # wide enough that a table read by a program is never folded


def _console(stderr: bool = False, quiet: bool = False) -> Console:
    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        quiet=quiet or os.environ.get("RANK", "0") != "0",  # torchrun's other processes
        width=None if on_terminal else PIPED_WIDTH,
        force_terminal=on_terminal,
        markup=False,
        emoji=False,
        highlight=False,
    )


def _printable(text: str) -> str:
    """Ids and titles must not be able to send the terminal commands."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def complain(text: str) -> None:
    print(_printable(text), file=sys.stderr)


class Output:
    """With `--json`, standard output holds one object, and the words go to standard error."""

    def __init__(self, as_json: bool = False, brief: bool = False) -> None:
        """`brief` is for commands whose words would only repeat their JSON."""
        self._as_json = as_json
        self._console = _console(stderr=as_json, quiet=as_json and brief)

    def say(self, text: str = "", style: str | None = None) -> None:
        self._console.print(_printable(text), style=style, soft_wrap=True)

    def facts(self, title: str, facts: Iterable[tuple[str, str]]) -> None:
        grid = Table.grid(
            Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2)
        )
        for label, text in facts:
            grid.add_row(f"  {label}", _printable(text))
        self.say(title, "bold")
        self._show(grid)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """A heading that starts with `>` is aligned to the right."""
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for heading in headings:
            right = heading.startswith(">")
            table.add_column(
                heading.removeprefix(">"), justify="right" if right else "left", overflow="fold"
            )
        for row in rows:
            table.add_row(*map(_printable, row))
        self._show(table)

    def result(self, result: Mapping[str, Any]) -> None:
        if self._as_json:
            print(json.dumps(result))

    def _show(self, table: Table) -> None:
        with self._console.capture() as drawn:
            self._console.print(table)
        for line in [*drawn.get().splitlines(), ""]:
            self._console.print(Text.from_ansi(line.rstrip()), soft_wrap=True)


def progress[Step](steps: Iterable[Step], description: str, total: int) -> Iterator[Step]:
    """A `training.progress.Progress` that draws a bar, on a terminal only."""
    count = (bars.BarColumn(), bars.TaskProgressColumn(), "ETA", bars.TimeRemainingColumn())
    with _display(*count) as display:
        yield from display.track(steps, total=total, description=description)


@contextmanager
def working(description: str) -> Iterator[None]:
    """For a step whose length is unknown."""
    with _display(bars.SpinnerColumn(), bars.TimeElapsedColumn()) as display:
        display.add_task(description, total=None)
        yield


def _display(*columns: str | bars.ProgressColumn) -> bars.Progress:
    console = _console(stderr=True)
    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=console.quiet or not console.is_terminal,
    )
