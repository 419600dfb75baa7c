"""The estimator in docs/contributing.md, added to a copy of the package as that page says."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

import densemeans
from tests.cli.running import CUSTOMERS

PAGE = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text("utf-8")
COMMANDS = """
import sys, densemeans
from densemeans.cli.main import cli
for words in (
    "fit TABLE --method slabs --n-slabs 3 -o fit.csv --save m.dm --report page.html --json",
    "predict m.dm TABLE -o predict.csv --json",
    "compare TABLE -k 2 --methods slabs --json",
):
    cli([sys.argv[1] if word == "TABLE" else word for word in words.split()], standalone_mode=False)
assert isinstance(densemeans.load("m.dm")[-1], densemeans.Slabs)
"""


def block(name):
    return re.search(rf"<!-- {name} -->\n```py\n(.*?)^```", PAGE, re.M | re.S)[1]


def test_one_file_and_one_entry_reach_every_command(tmp_path):
    copy = shutil.copytree(Path(densemeans.__file__).parent, tmp_path / "densemeans")
    (copy / "estimators/slabs.py").write_text(block("toy estimator"))
    table = copy / "estimators/methods.py"
    table.write_text(
        table.read_text().replace("_TABLE = (\n", "_TABLE = (\n" + block("toy entry") + ",")
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", COMMANDS, CUSTOMERS],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    fitted, predicted, compared = map(json.loads, printed.splitlines())
    assert fitted["n_clusters"] == 3 and predicted["sizes"] == fitted["sizes"]
    assert pd.read_csv(tmp_path / "fit.csv").equals(pd.read_csv(tmp_path / "predict.csv"))
    assert compared["methods"][0]["n_clusters"] == 2
    assert "Slabs(n_slabs=3)" in (tmp_path / "page.html").read_text("utf-8")
