"""`catalogue`: what the shop sells."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from app.cli.extras import READER, require
from app.cli.flags import DEFAULT_STORE, Given, Json, Store
from app.cli.reading import read_items
from app.cli.serve import redis_flags, settings_from
from app.cli.signals import stoppable
from app.cli.terminal import Output, complain, working
from app.cli.train import REFUSED
from model_store import ModelStore

commands = Typer(help="Load and export the shop's catalogue.", no_args_is_help=True)


@commands.command()
def load(
    file: Annotated[Path, Argument(metavar="FILE", help="The platform's export, or any table.")],
    *,
    partial: Annotated[
        bool, Option("--partial", help="Keep the items and the columns that the file lacks.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    force: Annotated[bool, Option("--force", help="Load it even if it looks wrong.")] = False,
    items_column: Annotated[
        list[str] | None, Option(metavar="ROLE=NAME", help="A column, as in title=Bezeichnung.")
    ] = None,
    items_encoding: Annotated[
        str, Option(metavar="NAME", help="The file's text encoding.")
    ] = "utf-8",
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Make a file the catalogue; servers take it up by themselves.

    Items that it lacks are withdrawn. The exit status is 3 if it is refused.

    \b
    Examples:
      nextclick catalogue load products.csv
      nextclick catalogue load stock.csv --partial
    """
    require(READER)
    out, feeds = Output(as_json), ModelStore(store).feeds
    flags = {"items": file, "items_column": items_column or [], "items_encoding": items_encoding}
    with stoppable():
        feed, reading = read_items(flags, {}, feeds.known_ids(), out)
        assert feed is not None
        with working("Loading the catalogue"):
            changes = feeds.load(feed, is_whole=not partial, dry_run=dry_run, force=force)
    objection = None if force else changes.objection
    is_loaded = not (dry_run or objection)
    out.say(changes.summary(is_loaded))
    out.result(
        changes.model_dump() | {"loaded": is_loaded, "objection": objection, "reading": reading}
    )
    if objection:
        complain(f"Refused, and nothing has changed. {objection} If it is right, add --force.")
        raise Exit(REFUSED)


@commands.command()
@redis_flags
def export(
    file: Annotated[Path, Argument(metavar="FILE", help="Ending in .jsonl or .csv.")],
    *,
    as_json: Json = False,
    settings: Given,
) -> None:
    """Write the catalogue as it is served, live changes included.

    \b
    Example:
      nextclick catalogue export catalogue.jsonl
    """
    from app.catalogue_export import export_catalogue

    items = export_catalogue(file, settings_from(settings))
    out = Output(as_json, brief=True)
    out.say(f"Wrote {items:,} items to {file}.")
    out.result({"path": str(file), "items": items})
