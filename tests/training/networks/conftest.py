"""Every model, trained once through the whole pipeline on a log with a planted answer."""

import random

import pytest

from model_store import ModelStore
from model_store.feed import Product
from model_store.feed_store import FeedFile
from tests.text_encoder import write_text_encoder
from training.options import MODEL_NAMES, TrainOptions
from training.sessions import Sessions
from training.train import train

RING = [f"item-{number}" for number in range(150)]
"""A visitor mostly goes on to the next item of the ring."""


@pytest.fixture(scope="session")
def ring():
    return RING


@pytest.fixture(scope="session", params=MODEL_NAMES)
def version(request, tmp_path_factory):
    draw, sessions = random.Random(0), []
    for _ in range(900):
        places = [draw.randrange(len(RING))]
        for _ in range(draw.randint(1, 5)):
            places.append(places[-1] + 1 if draw.random() < 0.9 else draw.randrange(len(RING)))
        sessions.append([RING[place % len(RING)] for place in places])
    products = [
        Product(item_id, f"shelf{n // 10} thing{n}", categories=(f"shelf {n // 10}",))
        for n, item_id in enumerate(RING)
    ]
    folder = tmp_path_factory.mktemp(request.param)
    encoder = write_text_encoder(folder / "encoder", [product.title for product in products])
    options = TrainOptions(model=request.param, text_encoder=encoder, device="cpu", epochs=2)
    store = ModelStore(folder / "store")
    return train(
        Sessions.from_lists(sessions), store, options, items=FeedFile.of_products(products)
    ).version
