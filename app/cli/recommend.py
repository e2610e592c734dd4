"""`recommend`: one list, with no server."""

from typing import Annotated

from typer import Argument, Option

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
    in_cart: Annotated[
        list[str] | None, Option(metavar="ITEM", help="An item in the cart. Repeatable.")
    ] = None,
    purchased: Annotated[
        list[str] | None, Option(metavar="ITEM", help="An item just bought. Repeatable.")
    ] = None,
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
      nextclick recommend sku-1 --placement product --filter '{"price": {"lte": 20}}'
    """
    require(RUNTIME)
    from nextclick import Event, Recommender

    clicks = clicks or []
    recommender = Recommender.load(store, version, device=device)
    done = [Event(item_id, "purchase") for item_id in purchased or ()]
    done += [Event(item_id, "cart") for item_id in in_cart or ()]
    found = recommender.recommend([*done, *clicks], **options)
    catalogue = recommender.catalogue
    is_known = dict(zip(clicks, recommender.assortment.indices(clicks), strict=True))
    if found.unknown_items:
        complain(f"Neither the model nor the catalogue knows: {', '.join(found.unknown_items)}")

    def titled(item_id: str) -> str:
        return f"{catalogue.title(item_id)} ({item_id})" if catalogue.title(item_id) else item_id

    out = Output(as_json, brief=True)
    known = [titled(item_id) for item_id in clicks if is_known[item_id]]
    out.say(
        "Popular items"
        if found.source == "popular"
        else f"After {' > '.join(known) or 'these events'}",
        "bold",
    )
    columns = {"Title": [catalogue.title(item_id) for item_id in found.item_ids]}
    for name in found.attributes[0] if found.attributes else ():
        columns[name.capitalize()] = [_text(each[name]) for each in found.attributes or ()]
    if found.explanations:
        columns["Why"] = ["; ".join([it["origin"], *it["rules"]]) for it in found.explanations]
    if found:
        first = options.get("offset", 0) + 1
        out.table(
            [">#", "Item", ">Score", *(name if any(it) else "" for name, it in columns.items())],
            [
                [
                    str(first + place),
                    item_id,
                    f"{score:.3f}",
                    *(it[place] for it in columns.values()),
                ]
                for place, (item_id, score) in enumerate(found)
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


def _text(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)


def _strongest(words: list[tuple[str, float]]) -> str:
    strongest = sorted(words, key=lambda pair: -pair[1])[:WORDS_SHOWN]
    return ", ".join(f"{word} {share:.0%}" for word, share in strongest)
