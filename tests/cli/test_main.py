import os
import signal
import subprocess
import sys
import time

import pytest

from densemeans import __version__
from tests.cli.running import CUSTOMERS, run, start, synthetic_table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def printed(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def test_help_imports_nothing_heavy():
    code = """
import sys
from densemeans.cli.main import COMMANDS, cli
for words in [[], *([name] for name in COMMANDS)]:
    cli([*words, "--help"], standalone_mode=False)
print({"numpy", "pandas", "pyarrow", "numba", "sklearn", "rich"} & set(sys.modules))
"""
    assert printed(code).endswith("set()\n")
    assert __version__ in run("--version").stdout


@posix_only
def test_a_closed_pipe_ends_quietly_after_the_model_is_saved(tmp_path):
    with start("fit", CUSTOMERS, "-k", 2, "-o", "-", "--save", tmp_path / "m.dm") as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 0 and (tmp_path / "m.dm").exists()


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_during_the_writing_leaves_the_earlier_output_whole(name, tmp_path):
    table, out = tmp_path / "table.parquet", tmp_path / "out.xlsx"
    synthetic_table(100_000).to_parquet(table)
    out.write_text("earlier")
    (scratch := tmp_path / "scratch").mkdir()
    process = start(
        *("fit", table, "-k", 2, "-o", out),
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not list(scratch.glob("*/*")):
        time.sleep(0.02)
    process.send_signal(number := getattr(signal, name))
    assert process.communicate() == ("", "") and process.returncode == 128 + number
    assert out.read_text() == "earlier" and set(tmp_path.rglob("*")) == {table, out, scratch}
