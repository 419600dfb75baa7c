import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

from densemeans import InputError, KMeans, TablePreparer, profile
from densemeans.profiles.columns import group_rows, summarise
from densemeans.profiles.names import number, percent, verdict

#: A model that leaves the labels to the caller and uses every column.
ANY_MODEL = SimpleNamespace(labels_=())


@pytest.fixture
def shoppers():
    random = np.random.default_rng(0)
    rich = np.arange(300) >= 200
    return pd.DataFrame(
        {
            "id": np.arange(300),
            "income": np.where(rich, 90, 30) + random.normal(size=300),
            "visits": np.where(rich, 2, 12) + random.integers(0, 3, 300),
            "plan": np.where(rich & (random.random(300) < 0.8), "gold", "basic"),
            "joined": pd.to_datetime(np.where(rich, "2020-01-01", "2024-06-01")),
        }
    )


def fitted(table, k=2):
    return make_pipeline(TablePreparer(), KMeans(k)).fit(table)


def test_profile_gives_names_sizes_and_means_in_original_units(shoppers):
    model = fitted(shoppers)
    result = profile(model, shoppers)
    assert result["name"].tolist() == ["low income, many visits", "high income, few visits"]
    assert result["size"].tolist() == [200, 100]
    means = shoppers.groupby(model[-1].labels_)[["income", "visits"]].mean()
    np.testing.assert_allclose(result[["income", "visits"]], means)
    assert result["plan"].tolist() == ["basic", "gold"]
    assert result["joined"].dt.year.tolist() == [2024, 2020]
    assert "id" not in result


def test_rows_and_columns_in_another_order_give_the_same_profile(shoppers):
    model = fitted(shoppers)
    expected = profile(model, shoppers)
    shuffled = shoppers.sample(frac=1, random_state=0).iloc[:, ::-1]
    pd.testing.assert_frame_equal(profile(model, shuffled)[expected.columns], expected)


def test_a_code_for_missing_values_stays_out_of_the_means(shoppers):
    shoppers.loc[::10, "income"] = -999
    assert profile(fitted(shoppers), shoppers)["income"].round().tolist() == [30, 90]


def test_spellings_of_one_category_are_counted_together():
    table = pd.DataFrame({"plan": ["Gold", "Gold", "gold ", "GOLD", "basic", "basic", "basic"]})
    assert profile(ANY_MODEL, table, labels=[0] * 7)["plan"].tolist() == ["Gold"]


def test_a_sample_is_described_with_the_true_sizes():
    table = pd.DataFrame({"x": [0.0, 0.0, 10.0, 10.0]})
    result = profile(ANY_MODEL, table, labels=[0, 0, 1, 1], sizes=[900, 90, 10])
    assert result["share"].tolist() == [0.9, 0.09, 0.01]
    np.testing.assert_array_equal(result["x"], [0, 10, np.nan])
    overall = summarise(table["x"], group_rows([0, 0, 1, 1], 4, [900, 100])).means[-1]
    assert overall == pytest.approx(1.0)


def test_noise_comes_last_and_a_column_named_size_is_kept():
    result = profile(ANY_MODEL, pd.DataFrame({"size": [5, 1, 1, 9]}), labels=[-1, 0, 0, 4])
    assert result.index.tolist() == [0, 4, -1]
    assert result.loc[-1, "name"] == "noise"
    assert result["size"].tolist() == [2, 1, 1]
    assert result["size (column)"].tolist() == [1, 9, 5]


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 4))
def test_names_are_distinct(seed, k, width):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(0, 3, (80, width))).assign(c=random.choice(["a", "b"], 80))
    assert profile(ANY_MODEL, table, labels=random.integers(-1, k, 80))["name"].is_unique


@given(st.integers(0, 10**6))
def test_contrast_is_the_balance_of_pairs_above_and_below(seed):
    random = np.random.default_rng(seed)
    values, labels = random.integers(0, 6, 45), np.arange(45) % 4
    naive = [np.sign(values[labels == c, None] - values[labels != c]).mean() for c in range(4)]
    summary = summarise(pd.Series(values), group_rows(labels, 45))
    np.testing.assert_allclose(summary.contrasts, naive, atol=1e-8)


def test_mistakes_are_named(shoppers):
    model = fitted(shoppers)
    with pytest.raises(InputError, match="call fit first"):
        profile(KMeans(2), shoppers)
    with pytest.raises(InputError, match="'income'"):
        profile(model, shoppers.drop(columns="income"))
    with pytest.raises(InputError, match="300 cluster numbers"):
        profile(model, shoppers, labels=[0, 1])
    with pytest.raises(InputError, match="no rows"):
        profile(model, shoppers[:0])
    with pytest.raises(InputError, match="read_table"):
        profile(model, "shoppers.csv")


@pytest.mark.parametrize(
    ("kind", "words"),
    [("clear", "3 clear"), ("overlapping", "not all"), ("none", "No clear groups")],
)
def test_the_verdict_is_put_into_words(kind, words):
    assert words in verdict(3, SimpleNamespace(kind=kind))


def test_numbers_keep_the_digits_that_tell_them_apart():
    assert [number(v) for v in (0, 0.012345, 2008, 123456.7)] == ["0", "0.0123", "2008", "123,457"]
    assert number(48.85661, spread=0.05) == "48.8566"
    assert number(1.234e-170) == "1.23e-170"
    assert [percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "<1%", ">99%", "100%"]


def test_naming_loads_no_drawing_library():
    code = "import sys, densemeans.profiles.profile; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jinja2", "matplotlib"} & set(loaded)
