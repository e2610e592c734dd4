import shutil

import pytest
from playwright.sync_api import sync_playwright

from model_store import ModelStore
from nextclick import Recommender
from training.evaluation.report import write_report
from training.evaluation.report.comparison import verdict
from training.logs import read_log
from training.sessions import Sessions

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def recommender(trained_store):
    return Recommender.load(trained_store)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [1200, 360])
def test_a_versions_report_stands_alone_and_fits_the_screen(browser, trained_store, width):
    version = ModelStore(trained_store).open()
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (version.path / "report.html").as_uri())

    assert requests == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for scores in version.manifest.validation, *version.manifest.baselines.values():
        low, high = scores.interval("hr")
        figure = f"{scores.of('hr'):.1%} ({100 * low:.1f} to {100 * high:.1f})"
        assert figure in page.inner_text("#comparison")
    assert "new to the session" in page.inner_text("#splits")
    assert page.locator("#examples article").count() == 4 * 3
    points = page.get_attribute("#curve polyline", "points").split()
    assert len(points) == len(version.manifest.learning_curve)


def test_the_shops_text_stays_text_and_sessions_stay_anonymous(browser, recommender, tmp_path):
    rows = [f"visitor-1234,{item},{HOSTILE}" for item in ("sku-1", HOSTILE, "", "sku-2")]
    (tmp_path / "log.csv").write_text("\n".join(["session,item,type", *rows]))
    log = read_log([tmp_path / "log.csv"])
    data = recommender.manifest.data.model_copy(update={"reading": log.reading})
    manifest = recommender.manifest.model_copy(update={"data": data, "objections": [HOSTILE]})
    write_report(path := tmp_path / "report.html", manifest, recommender, log)

    page = browser.new_page()
    page.goto(path.as_uri())
    assert page.locator("img").count() == 0
    assert page.inner_text("body").count(HOSTILE) > 3
    assert recommender.catalogue.title("sku-1") in page.inner_text("#examples")
    assert "no item id (line 4)" in page.inner_text("#data")
    assert "visitor-1234" not in path.read_text()


def test_a_version_without_validation_still_has_a_report(recommender, tmp_path):
    bare = {"validation": None, "baselines": {}, "learning_curve": [], "parent": "earlier"}
    manifest = recommender.manifest.model_copy(update=bare)
    write_report(tmp_path / "report.html", manifest, recommender, Sessions.from_lists([["a"]]))
    assert "builds on version earlier" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("mrr", "words", "model_leads"),
    [
        (0.10, "beats every baseline", True),
        (0.19, "margin of error", True),
        (0.25, "A baseline beats this model: covisit on MRR@20 (25.00% against 20.00%)", False),
    ],
)
def test_the_verdict_is_plain(recommender, mrr, words, model_leads):
    intervals = {"hr@20": [0.4, 0.6], "mrr@20": [0.18, 0.22]}
    figures = {"hr@20": 0.5, "mrr@20": 0.2, "intervals": intervals}
    model = recommender.manifest.validation.model_copy(update=figures)
    covisit = model.model_copy(update={"hr@20": 0.3, "mrr@20": mrr})
    scores = {"validation": model, "baselines": {"covisit": covisit}}
    sentence, leads = verdict(recommender.manifest.model_copy(update=scores))
    assert words in sentence
    assert leads == model_leads
