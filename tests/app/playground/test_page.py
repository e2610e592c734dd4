"""The playground in headless Chromium, against a real server."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from model_store import ModelStore
from model_store.feed_store import FeedFile
from tests.app.servers import Server, copy_store, ids, wait_until
from training.options import NO_TEXT_ENCODER, TrainOptions
from training.train import train

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE_TITLE = '<img src=x onerror="document.title=1"> & </bdi> مصباح ' + "W" * 200
KEY = "visitor-key"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def store(shop_log, shop_products, tmp_path_factory):
    models = ModelStore(tmp_path_factory.mktemp("store"))
    products = [replace(shop_products[0], title=HOSTILE_TITLE), *shop_products[1:]]
    options = TrainOptions(model="covisit", text_encoder=NO_TEXT_ENCODER)
    outcome = train(shop_log, models, options, items=FeedFile.of_products(products))
    models.promote(outcome.version.name, force=True)
    return models.root


@pytest.fixture(scope="module")
def server(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with Server(copy_store(store, folder), folder, playground=True) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser, server):
    """Fails the test if the page throws, or asks for anything beyond loopback."""
    with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
        errors, urls = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(server.url)
        expect(page.locator("#source")).to_have_text("source: popular")
        yield page
    assert errors == []
    assert [url for url in urls if not url.startswith("http://127.0.0.1:")] == []


def shown(page, list_id):
    return page.locator(f"#{list_id} button").evaluate_all("all => all.map(b => b.dataset.itemId)")


def session_of(page):
    return page.locator("#request").inner_text().split("/")[2]


def click_products(page, *places):
    """All in one instant, as no hand could; gives the ids clicked."""
    page.locator("#products button").evaluate_all(
        "(all, places) => places.forEach(place => all[place].click())", list(places)
    )
    expect(page.locator("#session-note")).to_contain_text(f"{len(places)} click")
    products = shown(page, "products")
    return [products[place] for place in places]


def test_clicks_reach_the_service_in_order_and_its_list_is_shown(page, server):
    clicked = click_products(page, 0, 1, 0, 2)

    assert server.history(session_of(page)) == clicked
    assert shown(page, "recommendations") == ids(server.recommend(session_of(page), k=10))
    expect(page.locator("#source")).to_have_text("source: model")
    expect(page.locator(".node.clicked, .node.latest")).to_have_count(3)
    expect(page.locator("#edges .clicked")).to_have_count(3)
    expect(page.locator("#latencies span")).to_have_count(5)
    expect(page.locator("#synthetic")).to_be_visible()


@pytest.mark.parametrize("ending", ["new visitor", "leaving"])
def test_trial_clicks_are_forgotten(page, server, ending):
    click_products(page, 0)
    session = session_of(page)
    assert server.history(session)
    if ending == "leaving":
        page.goto(f"{server.url}/healthz")
    else:
        page.get_by_role("button", name="New visitor").click()
        expect(page.locator(".node")).to_have_count(0)
    wait_until(lambda: server.history(session) == [])


def test_search_finds_a_title_and_it_stays_text(page):
    page.get_by_role("searchbox").fill("<IMG src")
    expect(page.locator("#products .title")).to_have_text([HOSTILE_TITLE])
    page.locator("#products button").click()
    expect(page.locator(".node.latest bdi")).to_have_text(HOSTILE_TITLE)
    expect(page.locator("main img")).to_have_count(0)


def test_a_long_session_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    click_products(page, *range(14))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator(".node.latest")).to_have_count(1)


def test_a_failed_request_is_shown_and_is_no_click(page):
    page.route(
        "**/events*", lambda route: route.fulfill(status=503, body="Redis is full."), times=1
    )
    page.locator("#products button").first.click()
    expect(page.get_by_role("alert")).to_contain_text("503: Redis is full.")
    click_products(page, 1)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_with_an_api_key_the_page_asks_for_it_and_the_catalogue_needs_it(page, store, tmp_path):
    with Server(copy_store(store, tmp_path), tmp_path, playground=True, api_key=KEY) as server:
        for path in ("search?text=a", "items?ids=a", "model"):
            assert server.http.get(f"/playground/{path}").status_code == 401
        page.goto(server.url)
        page.get_by_label("API key").fill(KEY)
        page.get_by_role("button", name="Use key").click()
        expect(page.locator("#source")).to_have_text("source: popular")
        assert click_products(page, 0) == server.history(session_of(page))
