import json

import pandas as pd
import pytest
from click.testing import CliRunner

from densemeans.cli.main import cli
from tests.datasets import three_blobs


@pytest.fixture
def compare(tmp_path, monkeypatch):
    X, y = three_blobs()
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "Kind": y}).to_csv("blobs.csv", index=False)
    return lambda words: CliRunner().invoke(cli, ["compare", "blobs.csv", *words.split()])


def test_the_truth_is_scored_and_kept_out_of_the_fit(compare):
    result = compare("-k 3 --methods OICM,random --truth kind --scale none --json")
    facts = json.loads(result.stdout)
    assert (facts["rows"], facts["n_clusters"], facts["columns"]) == (150, 3, ["a", "b"])
    oicm, random = facts["methods"]
    assert (oicm["method"], oicm["accuracy"]) == ("oicm", 1)
    assert oicm["inertia"] == pytest.approx(74.729, abs=1e-3)
    assert random["inertia_min"] < random["inertia_max"]


def test_the_summary_has_a_line_per_method_and_the_range_of_a_random_one(compare, tmp_path):
    result = compare("-k 3 --methods cao,random --ignore Kind --report page.html")
    starts = [line.split()[0] for line in result.stdout.splitlines() if line]
    assert starts == ["150", "Method", "cao", "random", "least", "most", "Wrote"]
    assert "Lowest inertia: cao" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-k 3 --methods best", "no method called 'best'"),
        ("-k 3 --truth kinds", "did you mean 'Kind'"),
        ("-k 3 --truth Kind --columns a,Kind", "cannot be in --columns"),
        ("-k 151", "151 clusters cannot be made from 150 rows"),
        ("-k 3 --report blobs.csv", "blobs.csv"),
        ("", "Missing option"),
    ],
)
def test_bad_input_exits_with_one_message(compare, words, message):
    result = compare(words)
    assert result.exit_code == 2
    assert message in result.stderr
