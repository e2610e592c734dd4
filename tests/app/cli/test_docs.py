"""Runs the `sh`, `console` and `python` blocks of the README and the docs, page by page.

Each page starts in a folder with a simulated shop's files, two releases in `models`, and a server
that stands in for localhost:8000. A `json` block after a request must show its reply's keys.
"""

import shutil
from pathlib import Path

import pytest

from model_store import ModelStore
from tests.app.servers import republish
from tests.doc_runner import BLOCK, run_steps, steps_of, write_example_files
from training.logs.synthetic import write_shop

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

NOT_RUN = {
    "needs Docker": r"^docker ",
    "needs a card": r"--device[ =](cuda|webgpu)",
    "installs packages": r"^(make|git|cd|uv|scripts/\S+) |bin/activate",
    "takes minutes, or outside data": r"-m benchmarks\b|^benchmarks/|\bpytest\b|^\.ci/run",
    "needs a network of its own": r"--warm-start|--explain|explain=",
    "has a test in test_processes.py": r"^(nextclick demo|torchrun)\b",
}
STEPS = {page.name: steps for page in PAGES if (steps := steps_of(page, NOT_RUN.values()))}


@pytest.fixture(scope="module")
def shop_folder(trained_store, simulated_shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    write_example_files(folder, *write_shop(tmp_path_factory.mktemp("shop"), *simulated_shop))
    store = shutil.copytree(trained_store, folder / "models")
    ModelStore(store).promote(republish(store))
    return folder


@pytest.mark.parametrize("page", STEPS)
def test_what_a_page_shows_works(page, nextclick, shop_folder, tmp_path):
    shutil.copytree(shop_folder, tmp_path, dirs_exist_ok=True)
    for reply, shown in run_steps(STEPS[page], nextclick):
        assert reply.keys() == shown.keys()


def test_inspect_prints_what_the_page_on_data_shows(nextclick, tmp_path):
    blocks = BLOCK.findall((ROOT / "docs/data.md").read_text())
    [export] = [code for language, code, _ in blocks if language == "csv"]
    [session] = [code for language, code, _ in blocks if language == "console"]
    (tmp_path / "clicks.csv").write_text(export)

    assert nextclick("inspect", "clicks.csv").out.strip() == session.partition("\n")[2].strip()
