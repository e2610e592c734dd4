"""Help, errors, and the commands that need no model."""

import io
import json
import subprocess
import sys
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from app.cli import extras, terminal
from app.settings import Settings

COMMANDS = ["demo", "inspect", "train", "evaluate", "recommend", "serve", "refresh", "simulate"]


@pytest.mark.parametrize("command", [*COMMANDS, "models promote", "models prune", "events export"])
def test_help_has_an_example(nextclick, command):
    examples = nextclick(*command.split(), "--help").out.split("Example")[1]
    assert f"nextclick {command}" in examples


def test_the_command_line_loads_nothing_heavy():
    script = "import sys, app.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"torch", "numpy", "duckdb", "onnxruntime", "fastapi", "redis"}.isdisjoint(loaded)


def test_version(nextclick):
    assert nextclick("--version").out == f"nextclick {version('nextclick')}\n"


def test_inspect_says_what_it_chose_and_what_it_rejected(nextclick, tmp_path):
    (tmp_path / "log.csv").write_text("Visit ID;SKU;action\ns;a;view\ns;;view\ns;b;cart\n")
    (tmp_path / "items.csv").write_text("sku,Bezeichnung\na,Mug\n")
    command = ["inspect", "log.csv", "--event-type", "view", "--items", "items.csv"]
    shown = nextclick(*command, "--items-column", "title=Bezeichnung").out
    for fact in (
        "session: Visit ID, item: SKU, type: action",
        "2 events, 1 session, 2 items",
        "1 row: no item id (line 3)",
        "1 event of types not asked for",
        "item: sku, title: Bezeichnung",
        "1 of the log's 1 item",
    ):
        assert fact in shown
    counts = nextclick(*command, "--json").json
    assert [counts[key] for key in ("events", "sessions", "items", "rejected")] == [2, 1, 2, 1]


def test_a_log_cannot_send_the_terminal_commands_or_markup(nextclick, tmp_path):
    (tmp_path / "log.csv").write_text("session,item,type\ns,a,[red]:smile:\x1b[2J\n")
    assert "[red]:smile:\ufffd[2J" in nextclick("inspect", "log.csv").out


def test_simulate_writes_a_shop_that_reads_as_synthetic(nextclick):
    made = nextclick("simulate", "shop", "--n-items", 30, "--n-sessions", 200, "--json").json
    read = nextclick("inspect", "shop", "--items", "shop/items.parquet", "--json").json
    assert (read["events"], read["sessions"], read["synthetic"]) == (made["events"], 200, True)
    assert read["catalogue"]["items"] == 30


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("inspect missing.csv", "check the path"),
        ("recommend sku-1", "nextclick train"),
        ("evaluate missing.csv", "nextclick train"),
        ("serve", "nextclick train"),
        ("serve --workers 0", "--workers or NEXTCLICK_WORKERS"),
        ("models rollback", "no live model"),
    ],
)
def test_an_error_is_one_line_that_says_what_to_do(nextclick, command, advice):
    result = nextclick(*command.split(), status=1)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert advice in result.err


def test_every_setting_is_a_flag_that_overrides_its_variable(nextclick, monkeypatch):
    shown = nextclick("serve", "--help").out
    assert all(f"--{name.replace('_', '-')}" in shown for name in Settings.model_fields)
    served = []
    monkeypatch.setattr("app.server.serve", served.append)
    monkeypatch.setenv("NEXTCLICK_PORT", "1234")
    monkeypatch.setenv("NEXTCLICK_WORKERS", "3")
    nextclick(
        "serve", "--port", 0, "--playground", "--cors-origins", "https://a.test,https://b.test"
    )
    [settings] = served
    assert (settings.port, settings.workers, settings.playground) == (0, 3, True)
    assert settings.cors_origins == ["https://a.test", "https://b.test"]


def test_a_wrong_redis_url_is_not_repeated(nextclick):
    assert "hunter2" not in nextclick("serve", "--redis-url", "http://:hunter2@x", status=1).err


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        ({"url": "file:///a%20b", "dir_info": {"editable": True}}, "-e '/a b[cpu,train]'"),
        ({"url": "file:///n.whl", "archive_info": {}}, "'/n.whl[cpu,train]'"),
        (
            {"url": "https://git.test/n", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "'nextclick[cpu,train] @ git+https://git.test/n@abc'",
        ),
        (
            {"url": "file:///n", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "'nextclick[cpu,train] @ git+file:///n@abc'",
        ),
    ],
)
def test_a_missing_extra_gets_its_install_command(nextclick, monkeypatch, origin, command):
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr("importlib.metadata.distribution", lambda name: installed)
    monkeypatch.setattr(extras, "find_spec", lambda name: name not in ("torch", "onnxruntime"))
    [line] = nextclick("train", "log.csv", status=1).err.splitlines()
    assert line.endswith(f"pip install {command}")


@pytest.mark.parametrize(
    ("is_terminal", "rank", "drawn"), [(True, "0", True), (False, "0", False), (True, "1", False)]
)
def test_progress_is_drawn_on_a_terminal_by_the_first_process(
    monkeypatch, is_terminal, rank, drawn
):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("RANK", rank)
    assert list(terminal.progress(iter("abc"), "Training", 3)) == ["a", "b", "c"]
    assert "ETA" in screen.getvalue() if drawn else not screen.getvalue()
