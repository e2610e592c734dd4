"""What is measured: each case is a server, a list of requests, and what it is compared with."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, chain
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote, urlencode

from benchmarks.load import open_loop, traffic, wrk
from benchmarks.load.rig import Rig, port_of
from benchmarks.load.traffic import Request
from benchmarks.serving import peers
from nextclick import Query, Recommender
from nextclick.rank_metrics import overlap
from tests.app.servers import ids

AGREEMENT_SAMPLE = 200
SHORT_CLICKS, LONG_CLICKS, LONG_EVERY = 3, traffic.MAX_CLICKS, 8


@dataclass
class Case:
    name: str
    port: int
    requests: list[Request]
    versus: Sequence[Case] = ()
    connections: int = 32
    agreement: float | None = None
    runs: list[wrk.Run] = field(default_factory=list)


class Shop:
    """A running service whose Redis holds a log's sessions, and exact scoring to check it by."""

    def __init__(self, rig: Rig, store: Path, sessions: list[list[str]]) -> None:
        self.store, self.sessions = store, sessions
        self.redis = rig.redis()
        self.server = rig.service(store, self.redis)
        self.port = port_of(self.server)
        self.exact = Recommender.load(store, device="cpu", exact=True)
        self.name = f"{self.exact.manifest.model}, {self.exact.manifest.data.items:,} items"
        self.item_ids = sorted(set(chain.from_iterable(sessions)))
        self.random = random.Random(0)
        self.fill("s", sessions)

    def fill(self, prefix: str, sessions: Sequence[Sequence[str]]) -> None:
        posts = [
            traffic.post_events(f"{prefix}{number}", [{"item_id": each} for each in clicks])
            for number, clicks in enumerate(sessions)
        ]
        outcomes = open_loop.offer(self.port, posts, rate=5000, grace=60)
        if not all(outcome.succeeded for outcome in outcomes):
            raise RuntimeError(f"{self.name}: the service did not store every session")

    def case(self, name: str, asks: Sequence[tuple[Request, Query]], *versus: Case) -> Case:
        """Each ask is a request and the query that it stands for."""
        requests, queries = zip(*asks, strict=True)
        shares = []
        exact_lists = self.exact.recommend_batch(queries[:AGREEMENT_SAMPLE])
        for request, exact in zip(requests, exact_lists, strict=False):
            reply = self.server.http.request(request.method, request.path, json=request.body)
            served = ids(reply.raise_for_status().json())
            shares.append(overlap(served, exact.item_ids))
        return Case(name, self.port, list(requests), versus, agreement=fmean(shares))

    def reads(self, name: str, *versus: Case, filters: Callable[[], dict[str, Any]] = dict) -> Case:
        asks = []
        for number, clicks in enumerate(self.sessions):
            chosen = filters()
            parameters = {"category" if key == "categories" else key: chosen[key] for key in chosen}
            suffix = f"&{urlencode(parameters, doseq=True)}" if parameters else ""
            asks.append((traffic.read_list(f"s{number}", suffix), Query(clicks, **chosen)))
        return self.case(name, asks, *versus)

    def some_items(self, count: int) -> list[str]:
        return self.random.sample(self.item_ids, min(count, len(self.item_ids)))

    def some_category(self) -> dict[str, Any]:
        """A random item's last category: narrow, and mostly far from the session."""
        return {"categories": self.exact.catalogue.categories_of(*self.some_items(1))[-1:]}

    def mark_sold_out(self, item_ids: Sequence[str]) -> None:
        self.exact.set_availability(dict.fromkeys(item_ids, False))
        for some in batched(item_ids, 5000, strict=False):
            self.server.set_available(False, *some)
        time.sleep(2)  # The time within which a change reaches every worker.


def headline(rig: Rig, shop: Shop) -> tuple[Case, list[Case]]:
    """The unfiltered GET, which the later tables are compared with, and the first table."""
    get = shop.reads("GET recommendations")
    plain_port, floor_port = peers.start(rig, shop.store, shop.redis, shop.sessions)
    plain = Case("plain build", plain_port, get.requests)
    floor = Case("floor", floor_port, get.requests)
    get.versus = [plain, floor]

    def alone(case: Case, *versus: Case) -> Case:
        name = f"{case.name}, one connection"
        return replace(case, name=name, versus=versus, connections=1, runs=[])

    plain_alone = alone(plain)
    clicks = traffic.replay(shop.sessions, True)
    unwatched = port_of(rig.service(shop.store, shop.redis, monitor_share=0))
    bare = Case("the same without the live hit rate", unwatched, clicks)
    return get, [
        *(get, plain, floor),
        *(alone(get, plain_alone), plain_alone, alone(floor)),
        Case("POST events", shop.port, traffic.replay(shop.sessions, False), [floor]),
        Case("POST events?k=20", shop.port, clicks, [get, bare]),
        bare,
    ]


def narrowed(shop: Shop, get: Case, prefix: str = "") -> list[Case]:
    """The filters that leave little of the catalogue, where an approximate index is weakest."""
    asks = []
    for clicks in shop.sessions:
        candidates = shop.some_items(100)
        body = {"items": clicks, "k": 20, "candidates": candidates}
        query = Query(clicks, candidates=candidates)
        asks.append((Request("POST", "/recommendations", body), query))
    cases = [shop.case(f"{prefix}100 candidates", asks, get)]
    if shop.some_category()["categories"]:
        cases.append(shop.reads(f"{prefix}one category", get, filters=shop.some_category))
    return cases


def filtered(rig: Rig, shop: Shop, get: Case) -> list[Case]:
    depleted = Shop(rig, shop.store, shop.sessions)
    depleted.mark_sold_out(shop.some_items(len(shop.item_ids) // 2))
    similar = [
        (Request("GET", f"/items/{quote(id_, '')}/similar?k=20"), Query([id_], exclude_seen="all"))
        for id_ in shop.some_items(len(shop.sessions))
    ]
    return [
        shop.reads("exclude_seen=all", get, filters=lambda: {"exclude_seen": "all"}),
        shop.reads("20 items excluded", get, filters=lambda: {"exclude": shop.some_items(20)}),
        *narrowed(shop, get),
        depleted.reads("half of the clicked items sold out", get),
        shop.case("similar items", similar, get),
    ]


def mixed_lengths(shop: Shop) -> list[Case]:
    """The long sessions are real ones joined end to end."""
    clicks = list(chain.from_iterable(shop.sessions))
    long = [clicks[at : at + LONG_CLICKS] for at in range(0, len(clicks), LONG_CLICKS)]
    shop.fill("long", long)
    short_asks = [
        (traffic.read_list(f"s{number}"), Query(session))
        for number, session in enumerate(shop.sessions)
        if len(session) <= SHORT_CLICKS
    ]
    mixed_asks = list(short_asks)
    for at in range(0, len(mixed_asks), LONG_EVERY):
        number = at // LONG_EVERY % len(long)
        mixed_asks[at] = (traffic.read_list(f"long{number}"), Query(long[number]))
    short = shop.case(f"up to {SHORT_CLICKS} clicks", short_asks)
    name = f"the same, with one in {LONG_EVERY} of {LONG_CLICKS} clicks"
    return [short, shop.case(name, mixed_asks, short)]
