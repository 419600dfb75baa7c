import numpy as np
import pandas as pd
import pytest

from densemeans import KMeans, load, read_table, save
from tests.cli.running import CUSTOMERS, NEXT_MONTH, facts, refusal, run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "segments.dm"
    run("fit", CUSTOMERS, "--save", path)
    return path


def labels(model, table, folder):
    table.to_csv(folder / "new.csv", index=False)
    run("predict", model, folder / "new.csv", "-o", folder / "out.parquet")
    return pd.read_parquet(folder / "out.parquet").cluster.tolist()


def test_columns_are_matched_by_name_and_unused_ones_may_be_absent(model, tmp_path):
    table = pd.read_csv(NEXT_MONTH).drop(columns="joined").iloc[:, ::-1].rename(columns=str.upper)
    expected = load(model).predict(read_table(NEXT_MONTH)).tolist()
    assert labels(model, table, tmp_path) == expected
    found = facts("predict", model, NEXT_MONTH, "-o", tmp_path / "out.xlsx")
    assert found["sizes"] == np.bincount(expected).tolist()


def test_one_row_with_a_gap_and_an_unseen_category_is_labelled(model, tmp_path):
    row = pd.read_csv(NEXT_MONTH).head(1).assign(channel="post", age=np.nan)
    assert labels(model, row, tmp_path) == load(model).predict(row).tolist()
    text = run("predict", model, tmp_path / "new.csv", "-o", "-").stderr
    assert "age: 1 cell empty\nchannel: 1 cell with an unseen category\nRead as" in text


@pytest.mark.parametrize("method", ["kmeans", "ikmeans"])
def test_columns_that_pandas_numbered_are_still_matched_by_name(method, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)))
    table.to_csv(tmp_path / "old.csv")
    words = "--method", method, "--save", tmp_path / "m.dm", "-o", tmp_path / "fitted.csv"
    assert run("fit", tmp_path / "old.csv", "-k", 2, *words).stderr == ""
    expected = pd.read_csv(tmp_path / "fitted.csv").cluster.tolist()
    assert labels(tmp_path / "m.dm", table.assign(note="new"), tmp_path) == expected


def test_a_missing_column_is_named(model, tmp_path):
    pd.read_csv(NEXT_MONTH).drop(columns="income").to_csv(tmp_path / "new.csv", index=False)
    message = refusal("predict", model, tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    assert "new.csv" in message and "no column 'income'" in message
    assert not (tmp_path / "out.csv").exists()


def test_the_model_is_neither_overwritten_nor_mistaken_for_a_table(model):
    assert "also an input" in refusal("predict", model, NEXT_MONTH, "-o", model)
    assert NEXT_MONTH.name in refusal("predict", NEXT_MONTH, model, "-o", "-")


@pytest.mark.parametrize("named", [True, False])
def test_a_bare_estimator_saved_from_python_serves_too(named, tmp_path):
    table = pd.DataFrame({"a": [0.5, 1, 2, 10], "b": [1.5, 1, 1, 8]})
    save(KMeans(2).fit(table if named else table.to_numpy()), tmp_path / "bare.dm")
    assert labels(tmp_path / "bare.dm", table, tmp_path) == [0, 0, 0, 1]
    table.mask(table == 8).to_csv(tmp_path / "gap.csv", index=False)
    message = refusal("predict", tmp_path / "bare.dm", tmp_path / "gap.csv", "-o", "-")
    assert "row 4, column 'b'" in message
