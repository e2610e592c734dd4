"""No log is left out in silence because of where it lies."""

import os
import subprocess
import sys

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
