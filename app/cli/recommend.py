"""`recommend`: one list, with no server."""

from typing import Annotated

from typer import Argument

from app.cli.extras import RUNTIME, require
from app.cli.flags import DEFAULT_STORE, Device, Given, Json, Store, VersionName, list_flags
from app.cli.terminal import Output, complain

WORDS_SHOWN = 6


@list_flags
def recommend(
    clicks: Annotated[
        list[str] | None, Argument(metavar="ITEM", help="The items clicked, oldest first.")
    ] = None,
    *,
    store: Store = DEFAULT_STORE,
    version: VersionName = None,
    device: Device = "auto",
    as_json: Json = False,
    options: Given,
) -> None:
    """List what a visitor with these clicks wants next.

    \b
    Examples:
      nextclick recommend sku-1 sku-2 -k 5
      nextclick recommend sku-1 --category Kitchen --exclude-seen all --json
    """
    require(RUNTIME)
    from nextclick import Recommender

    clicks = clicks or []
    recommender = Recommender.load(store, version, device=device)
    found = recommender.recommend(clicks, **options)
    catalogue = recommender.catalogue
    is_known = dict(zip(clicks, recommender.assortment.indices(clicks), strict=True))
    if unknown := [item_id for item_id in clicks if not is_known[item_id]]:
        complain(f"Skipped, as the model does not know them: {', '.join(unknown)}")

    def titled(item_id: str) -> str:
        return f"{catalogue.title(item_id)} ({item_id})" if catalogue.title(item_id) else item_id

    out = Output(as_json, brief=True)
    known = [titled(item_id) for item_id in clicks if is_known[item_id]]
    out.say("Popular items" if found.source == "popular" else f"After {' > '.join(known)}", "bold")
    titles = [catalogue.title(item_id) for item_id in found.item_ids]
    if found:
        out.table(
            [">#", "Item", ">Score", "Title" if any(titles) else ""],
            [
                [str(rank), item_id, f"{score:.3f}", titles[rank - 1]]
                for rank, (item_id, score) in enumerate(found, start=1)
            ],
        )
    else:
        out.say("No item passes these filters.")
    if found.attention:
        out.table(
            ["Clicked", "Words that drew the attention"],
            [[titled(item_id), _strongest(words)] for item_id, words in found.attention.items()],
        )
    out.result(found.as_reply())


def _strongest(words: list[tuple[str, float]]) -> str:
    strongest = sorted(words, key=lambda pair: -pair[1])[:WORDS_SHOWN]
    return ", ".join(f"{word} {share:.0%}" for word, share in strongest)
