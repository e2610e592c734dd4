"""A synthetic shop, for the demo, the tests and the benchmarks at scale.

Products come in collections that share a brand, a material and a department. A visitor mostly
browses one collection, compares other brands of the same kind of product, and goes back to what
they have seen, so that products with similar titles are clicked together.
"""

from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from model_store.feed import Product
from training.sessions.log import Sessions

# fmt: off
DEPARTMENTS = {  # materials, kinds
    "Kitchen": ("Ceramic Copper Enamel Glass", "Mug Teapot Bowl Jug Plate Saucepan"),
    "Furniture": ("Oak Walnut Rattan Pine", "Chair Desk Stool Bookcase Bench Sideboard"),
    "Clothing": ("Wool Linen Denim Cashmere", "Jacket Shirt Scarf Cardigan Trousers Hat"),
    "Bags": ("Leather Canvas Suede Felt", "Backpack Tote Wallet Satchel Holdall Purse"),
    "Garden": ("Steel Terracotta Bamboo Zinc", "Planter Trowel Lantern Birdbath Trellis Bucket"),
    "Bedroom": ("Cotton Silk Velvet Flannel", "Duvet Pillow Blanket Cushion Curtain Rug"),
    "Camping": ("Ultralight Thermal Packable Ripstop", "Tent Hammock Flask Stove Tarp Poncho"),
    "Audio": ("Wireless Studio Portable Retro", "Speaker Headphones Radio Turntable Amp Earbuds"),
}
COLOURS = "Red Blue Green Black White Grey Ochre Navy Olive Coral Plum Sand"
BRAND_STARTS = "Al Bran Cor Dun El Fen Glen Hal Iver Kel Lin Mar Nor Os Pen Ros Sel Tam Ver Wil"
BRAND_ENDS = "by dale ford wick mere ton holm stow ley more croft field"
# fmt: on

KINDS = 6  # in each department
COLLECTION_SIZE = 2 * KINDS
MEAN_LENGTH, MAX_LENGTH = 5, 40
REVISIT, SAME_COLLECTION, SAME_KIND, ANYWHERE = MOVES = range(4)
MOVE_SHARES = [0.15, 0.62, 0.18, 0.05]
FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
DAYS = 30

Codes = NDArray[np.int64]


def simulate(n_items: int, n_sessions: int, seed: int = 0) -> tuple[Sessions, list[Product]]:
    """The same arguments give the same shop. A session has five clicks on average."""
    rng = np.random.default_rng(seed)
    collection, place = np.divmod(np.arange(n_items), COLLECTION_SIZE)
    kind = collection % len(DEPARTMENTS) * KINDS + place % KINDS
    products = _products(collection, kind, rng)

    lengths = np.minimum(rng.geometric(1 / MEAN_LENGTH, n_sessions), MAX_LENGTH)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    clicks = _browse(offsets, collection, kind, rng)
    _visit_the_long_tail(clicks, collection, rng)

    clicked, first_click, codes = np.unique(clicks, return_index=True, return_inverse=True)
    by_appearance = np.argsort(first_click)
    sessions = Sessions(
        item_ids=[products[item].item_id for item in clicked[by_appearance].tolist()],
        clicks=np.argsort(by_appearance).astype(np.int32)[codes],
        offsets=offsets,
        times=_times(offsets, rng),
        reading={"synthetic": True},
    )
    return sessions, products


def _products(collection: Codes, kind: Codes, rng: np.random.Generator) -> list[Product]:
    starts, ends, colours = BRAND_STARTS.split(), BRAND_ENDS.split(), COLOURS.split()
    brands = rng.permutation([start + end for start in starts for end in ends]).tolist()
    materials = [materials.split() for materials, _ in DEPARTMENTS.values()]
    kinds = [(name, noun) for name, (_, nouns) in DEPARTMENTS.items() for noun in nouns.split()]
    collections = []
    for number, material in enumerate(rng.integers(4, size=collection[-1] + 1).tolist()):
        series, brand = divmod(number, len(brands))  # a large shop outgrows the brand names
        maker = f"{brands[brand]} No. {series + 1}" if series else brands[brand]
        collections.append(f"{maker} {materials[number % len(DEPARTMENTS)][material]}")
    # Stepping through the colours keeps two products of one kind and collection apart.
    first_colour = rng.integers(len(colours), size=len(collections))
    colour = (first_colour[collection] + np.arange(len(kind))) % len(colours)
    rows = zip(collection.tolist(), kind.tolist(), colour.tolist(), strict=True)
    return [
        Product(f"sku-{n}", f"{collections[c]} {kinds[k][1]}, {colours[shade]}", "", kinds[k])
        for n, (c, k, shade) in enumerate(rows, start=1)
    ]


class _Shelves:
    """Groups of items, from which a visitor picks in proportion to popularity."""

    def __init__(self, shelf_of_item: Codes, popularity: NDArray[np.float64]) -> None:
        self._shelf_of_item = shelf_of_item
        self._items = np.argsort(shelf_of_item, kind="stable")
        self._cumulative = np.cumsum(popularity[self._items])
        self._weight = np.bincount(shelf_of_item, popularity)
        self._start = np.cumsum(self._weight) - self._weight

    def pick_beside(self, items: Codes, rng: np.random.Generator) -> Codes:
        shelf = self._shelf_of_item[items]
        points = self._start[shelf] + rng.random(len(items)) * self._weight[shelf]
        picked: Codes = self._items.take(np.searchsorted(self._cumulative, points), mode="clip")
        return picked


def _browse(offsets: Codes, collection: Codes, kind: Codes, rng: np.random.Generator) -> Codes:
    """Walk every session at once, a click at a time."""
    popularity = rng.lognormal(0, 1, len(kind)) * rng.lognormal(0, 0.4, len(kind))[collection]
    shelves = {
        SAME_COLLECTION: _Shelves(collection, popularity),
        SAME_KIND: _Shelves(kind, popularity),
        ANYWHERE: _Shelves(np.zeros_like(kind), popularity),
    }
    starts, lengths = offsets[:-1], np.diff(offsets)
    clicks = np.zeros(offsets[-1], np.int64)
    clicks[starts] = shelves[ANYWHERE].pick_beside(clicks[starts], rng)
    for step in range(1, lengths.max()):
        at = starts[lengths > step] + step
        moves = rng.choice(MOVES, len(at), p=MOVE_SHARES)
        for move, shelf in shelves.items():
            moving = at[moves == move]
            for _ in range(3):  # whoever picked the page that they are on picks again
                clicks[moving] = shelf.pick_beside(clicks[moving - 1], rng)
                moving = moving[clicks[moving] == clicks[moving - 1]]
        returning = at[moves == REVISIT]
        clicks[returning] = clicks[returning - 1 - rng.integers(step, size=len(returning))]
    return clicks


def _visit_the_long_tail(clicks: Codes, collection: Codes, rng: np.random.Generator) -> None:
    """Give each item that nobody found one of its collection's spare clicks, up to half of them."""
    spare = np.ones(len(clicks), np.bool_)
    clicked, first_click = np.unique(clicks, return_index=True)
    spare[first_click] = False
    donors = rng.permutation(np.flatnonzero(spare))
    donors = donors[np.argsort(collection[clicks[donors]], kind="stable")]
    supply = np.bincount(collection[clicks[donors]], minlength=collection[-1] + 1)

    missed = np.setdiff1d(np.arange(len(collection)), clicked, assume_unique=True)
    home = collection[missed]
    turn = np.arange(len(missed)) - np.searchsorted(home, home)
    served = turn < supply[home] // 2
    clicks[donors[((np.cumsum(supply) - supply)[home] + turn)[served]]] = missed[served]


def _times(offsets: Codes, rng: np.random.Generator) -> NDArray[np.float64]:
    """Counted back from each session's end, so that sessions come in the order of their ends."""
    lengths = np.diff(offsets)
    ends = FIRST_DAY + np.sort(rng.uniform(0, DAYS * 86_400, len(lengths)))
    elapsed = np.cumsum(2 + rng.exponential(40, offsets[-1]))
    times: NDArray[np.float64] = elapsed + np.repeat(ends - elapsed[offsets[1:] - 1], lengths)
    return times.round(3)
