"""Runs the `sh`, `console` and `python` blocks of the README and the docs, page by page.

Each page starts in a folder with a simulated shop's files, two releases in `models`, and a server
that stands in for localhost:8000. A `json` block after a request must show its reply's keys.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from model_store import ModelStore
from tests.app.servers import ADMIN_KEY, NEXTCLICK, Server, environment, republish
from training.logs.synthetic import write_shop

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```\n(?:\n```json\n(.*?)^```\n)?")

NOT_RUN = {
    "needs Docker": r"^docker ",
    "needs a card": r"--device[ =](cuda|webgpu)",
    "installs packages": r"^(make|git|cd|uv|scripts/\S+) |bin/activate",
    "takes minutes, or outside data": r"-m benchmarks\b|^benchmarks/|\bpytest\b|^\.ci/run",
    "needs a network of its own": r"--warm-start|--explain|explain=",
    "has a test in test_processes.py": r"^(nextclick demo|torchrun)\b",
}
# Later flags win. A network would take minutes in all, and its text encoder is a download.
OVERRIDES = {
    "train": ["--model", "covisit"],
    "serve": ["--host", "127.0.0.1", "--port", "0", "--workers", "1"],
}


def commands_in(language, code):
    lines = re.sub(r"\\\n\s*", "", code).splitlines()
    if language == "console":
        lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    return [
        line.removeprefix(".venv/bin/")
        for line in lines
        if shlex.split(line, comments=True)
        and not any(re.search(pattern, line) for pattern in NOT_RUN.values())
    ]


def steps_of(page):
    """(language, code, the reply shown or None) for all that is to be run."""
    steps = []
    for language, code, reply in BLOCK.findall(page.read_text()):
        if language == "python":
            steps.append((language, code, None))
        elif language in ("sh", "console") and (commands := commands_in(language, code)):
            steps += [("sh", command, None) for command in commands[:-1]]
            steps.append(("sh", commands[-1], reply if "curl" in commands[-1] else None))
    return steps


@pytest.fixture(scope="module")
def shop_folder(trained_store, simulated_shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    events, items = write_shop(tmp_path_factory.mktemp("shop"), *simulated_shop)
    duckdb.execute(f"""
        COPY (FROM '{events}') TO '{folder}/clicks.csv';
        COPY (FROM '{events}' LIMIT 300) TO '{folder}/last-week.csv';
        COPY (SELECT session_id, timestamp, item_id FROM '{events}' LIMIT 300)
            TO '{folder}/clicks.dat' (HEADER false);
        COPY (FROM '{items}') TO '{folder}/products.csv'""")
    store = shutil.copytree(trained_store, folder / "models")
    ModelStore(store).promote(republish(store))
    return folder


@pytest.mark.parametrize("page", list(filter(steps_of, PAGES)), ids=lambda page: page.name)
def test_what_a_page_shows_works(page, nextclick, shop_folder, tmp_path):
    shutil.copytree(shop_folder, tmp_path, dirs_exist_ok=True)
    variables = environment(admin_key=ADMIN_KEY) | {"no_proxy": "*"}
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"

    with Server(tmp_path / "models", tmp_path) as server:
        server.click("earlier visitor", "sku-1", "sku-2")
        nextclick("events", "export", "exports")
        for language, code, shown in steps_of(page):
            print(code)
            if language == "python":
                exec(code, {"__name__": page.stem})
            elif code.startswith("nextclick ") and not re.search(r" [|>&]", code):
                _, *words = shlex.split(code, comments=True)
                words += OVERRIDES.get(words[0], [])
                if words[0] == "serve":
                    with Server("models", tmp_path, command=[*NEXTCLICK, *words]) as second:
                        assert second.recommend("earlier visitor")["source"] == "model"
                else:
                    nextclick(*words)
            else:
                code = re.sub(r"(http://)?(localhost|127\.0\.0\.1):8000", server.url, code)
                code = code.replace("curl ", "curl --silent --fail-with-body ")
                shell = ["bash", "-eo", "pipefail", "-c", code]
                reply = subprocess.check_output(shell, env=variables)
                if shown:
                    assert json.loads(reply).keys() == json.loads(shown).keys()


def test_inspect_prints_what_the_page_on_data_shows(nextclick, tmp_path):
    blocks = BLOCK.findall((ROOT / "docs/data.md").read_text())
    [export] = [code for language, code, _ in blocks if language == "csv"]
    [session] = [code for language, code, _ in blocks if language == "console"]
    (tmp_path / "clicks.csv").write_text(export)

    assert nextclick("inspect", "clicks.csv").out.strip() == session.partition("\n")[2].strip()
