"""No log is left out in silence because of where it lies."""

import os
import subprocess
import sys

import duckdb
import pytest

from training.logs import LogError, read_log

# Root may read anything, unless it gives up that right.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
READ = "import sys; from training.logs import read_log; read_log(sys.argv[1:])"


@pytest.mark.parametrize("mode", [0o000, 0o444])
@pytest.mark.parametrize(
    "given", ["", "*", "*/clicks.csv", "**/*.csv", "march/*.csv", "march/clicks.csv"]
)
def test_a_folder_that_cannot_be_entered_is_named(write, tmp_path, given, mode):
    for month in ("march", "april"):
        write(f"session,item\n{month},a\n", f"{month}/clicks.csv")
    (tmp_path / "march").chmod(mode)

    command = [*AS_A_USER, sys.executable, "-c", READ, tmp_path / given]
    last_line = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]

    assert f"LogError: {tmp_path}/march" in last_line
    assert "Permission denied" in last_line


def test_a_link_to_a_log_that_has_gone_is_named(write, tmp_path):
    write("session,item\n1,a\n")
    (tmp_path / "older.csv").symlink_to(tmp_path / "unmounted" / "older.csv")
    with pytest.raises(LogError, match=r"older\.csv cannot be read"):
        read_log([tmp_path])


def test_a_full_scratch_folder_is_not_blamed_on_the_log(write):
    path = write("session,item\n" + "s,a\n" * 10_000)
    command = ["prlimit", "--fsize=1000", sys.executable, "-B", "-c", READ, path]
    last_line = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "LogError: The scratch folder" in last_line
    assert path.name not in last_line


def test_a_scratch_folder_that_cannot_be_written_is_named(write, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(LogError, match=r"scratch folder .*gone"):
        read_log([write("session,item\ns,a\n")])


def test_a_scratch_folder_that_fills_while_rows_spill_to_it_is_named(tmp_path):
    path = tmp_path / "clicks.parquet"  # Parquet needs no copy, so only DuckDB writes to the folder
    duckdb.execute(
        f"COPY (SELECT n AS session, repeat('i', 200) || n AS item FROM range(300000) AS _(n)) "
        f"TO '{path}' (ROW_GROUP_SIZE 10000)"
    )
    short_of_memory = f"from training.logs import rows; rows.MEMORY_LIMIT = '40MB'\n{READ}"
    command = ["prlimit", "--fsize=1000", sys.executable, "-B", "-c", short_of_memory, path]
    last_line = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "LogError: The scratch folder" in last_line
