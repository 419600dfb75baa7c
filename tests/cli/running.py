"""Running the command in this process, or in one of its own."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from densemeans.cli.main import cli

EXAMPLES = Path(__file__).parents[2] / "examples"
CUSTOMERS, NEXT_MONTH = EXAMPLES / "customers.csv", EXAMPLES / "next-month.csv"


def run(*words, stdin=None):
    result = CliRunner().invoke(cli, list(map(str, words)), stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def facts(*words):
    return json.loads(run(*words, "--json").stdout)


def refusal(*words):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def start(*words, **options):
    command = [sys.executable, "-m", "densemeans", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes, **options)


def synthetic_table(n_rows):
    """Three groups and a tiny fourth, with an identifier, a category and gaps."""
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=n_rows)
    group[-5:] = 3
    values = np.array([[0, 0], [9, 0], [0, 90], [60, 600]])[group] + rng.normal(size=(n_rows, 2))
    table = pd.DataFrame(values.round(3), columns=["width", "mass"])
    table.loc[::501, "mass"] = np.nan
    return table.assign(order_id=np.arange(n_rows), shop=np.array(list("abcd"))[group])
