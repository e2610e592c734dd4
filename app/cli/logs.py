"""`inspect` and `simulate`: looking at a log, and making one."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from app.cli.extras import READER, require
from app.cli.flags import Given, Json
from app.cli.reading import LOGS_HELP, catalogue_flags, log_flags, read_items, read_sessions
from app.cli.signals import stoppable
from app.cli.terminal import Output, working

DEMO_ITEMS, DEMO_SESSIONS = 480, 8000


@log_flags
@catalogue_flags
def inspect(
    logs: Annotated[list[Path] | None, Argument(metavar="LOG", help=LOGS_HELP)] = None,
    *,
    as_json: Json = False,
    reader: Given,
    catalogue: Given,
) -> None:
    """Show how a log or a catalogue is read.

    \b
    Examples:
      nextclick inspect clicks.csv --items products.xlsx
      nextclick inspect clicks.dat --session-column 1 --time-column 2 --item-column 3
    """
    if not logs and "items" not in catalogue:
        raise BadParameter("give a log, or a catalogue with --items.")
    require(READER)
    out = Output(as_json, brief=True)
    with stoppable():
        log = read_sessions(logs, reader, out, "Log") if logs else None
        _, listed = read_items(catalogue, reader, log.item_ids if log else (), out, log)
    out.result((log.reading if log else {}) | ({"catalogue": listed} if listed else {}))


def simulate(
    directory: Annotated[Path, Argument(metavar="DIR", help="Where to write the shop.")],
    n_items: Annotated[int, Option(min=1, max=20_000_000, metavar="N")] = DEMO_ITEMS,
    n_sessions: Annotated[
        int, Option(min=1, max=50_000_000, metavar="N", help="Each has five clicks on average.")
    ] = DEMO_SESSIONS,
    seed: Annotated[int, Option(min=0, metavar="N")] = 0,
    as_json: Json = False,
) -> None:
    """Write a synthetic shop's log and catalogue.

    \b
    Example:
      nextclick simulate shop --n-items 5000 --n-sessions 50000
      nextclick train shop/events.parquet --items shop/items.parquet
    """
    require(READER)
    from training.logs.synthetic import write_shop
    from training.sessions import simulator

    with stoppable(), working("Simulating"):
        sessions, products = simulator.simulate(n_items, n_sessions, seed)
        files = write_shop(directory, sessions, products)
    out = Output(as_json, brief=True)
    out.say(
        f"Wrote a synthetic shop: {len(sessions.clicks):,} clicks in {n_sessions:,} sessions to "
        f"{files[0]}, and {n_items:,} products to {files[1]}."
    )
    out.result({"events": len(sessions.clicks), "sessions": n_sessions, "items": n_items})
