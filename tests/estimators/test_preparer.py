from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import estimator_checks as checks

from densemeans import InputError, TablePreparer, read_table

CUSTOMERS = Path(__file__).parents[2] / "examples" / "customers.csv"


def synthetic(rows=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "n": np.arange(rows),
            "age": np.where(rng.random(rows) < 0.1, -999, rng.integers(18, 80, rows)),
            "spend": rng.lognormal(3, 2, rows),
            "far": np.where(rng.random(rows) < 0.1, np.nan, 1e9 + rng.normal(size=rows)),
            "plan": rng.choice(["free", "Free ", "plus", None], rows),
            "name": [f"person {n}" for n in range(rows)],
            "day": pd.date_range("2020-01-01", periods=rows),
            "same": 1,
        }
    )


@checks.parametrize_with_checks([TablePreparer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
    ],
)
def test_feature_name_checks(check):
    check("TablePreparer", TablePreparer())


def test_every_column_gets_a_role_and_a_note():
    preparer = TablePreparer().fit(synthetic())
    assert preparer.columns_ == ["age", "spend", "far", "plan"]
    assert preparer.roles_[1].missing_codes == (-999,)
    assert [preparer.notes_[name] for name in ("n", "name", "day", "same")] == [
        "left out: row numbers",
        "left out: names, codes or free text",
        "left out: dates or times",
        "left out: constant",
    ]


@pytest.mark.parametrize(("rows", "tolerance"), [(300, 1e-6), (50_000, 5e-3)])
def test_auto_follows_the_formulas(rows, tolerance):
    table = synthetic(rows)
    age = table["age"].where(table["age"] > 0)
    bent = np.arcsinh(2 * table["spend"] / table["spend"].median())
    z = np.column_stack([(c - c.mean()) / c.std(ddof=0) for c in (age, bent, table["far"])])
    z = np.where(abs(z) > 4, np.sign(z) * (4 + 3 * np.log1p(abs(abs(z) - 4) / 3)), z)
    plan = table["plan"].str.strip().str.lower().map({"free": 0, "plus": 1.25})
    expected, matrix = np.column_stack([z, plan]), TablePreparer().fit_transform(table)
    known = ~np.isnan(expected)
    assert matrix.flags.c_contiguous and np.isfinite(matrix).all()
    np.testing.assert_allclose(matrix[known], expected[known], atol=tolerance)
    np.testing.assert_array_equal(matrix.known, known.mean(axis=1))


@pytest.mark.parametrize(
    ("scale", "peer"),
    [
        ("standard", StandardScaler()),
        ("minmax", MinMaxScaler()),
        ("none", StandardScaler(with_mean=False, with_std=False)),
    ],
)
def test_named_scales_match_scikit_learn(scale, peer):
    X = np.random.default_rng(0).lognormal(0, 2, (200, 3))
    np.testing.assert_allclose(TablePreparer(scale).fit_transform(X), peer.fit_transform(X))


LARGE = synthetic(40_000)
LARGE_FIT = TablePreparer().fit(LARGE)


@given(st.lists(st.integers(0, len(LARGE)), max_size=4), st.integers(0, 99))
def test_neither_order_nor_chunking_changes_a_bit(cuts, seed):
    table = LARGE.sample(frac=1, random_state=seed)
    cuts = [0, *sorted(cuts), len(table)]
    blocks = (table[start:stop] for start, stop in pairwise(cuts))
    preparer = TablePreparer().fit_blocks(blocks)
    assert preparer.steps_ == LARGE_FIT.steps_
    np.testing.assert_array_equal(preparer.transform(LARGE[:500]), LARGE_FIT.transform(LARGE[:500]))


def test_columns_are_matched_by_name():
    table = synthetic()
    preparer = TablePreparer().fit(table)
    other = table[["plan", "far", "spend", "age"]].rename(columns=str.upper).assign(extra=1)
    np.testing.assert_array_equal(preparer.transform(other), preparer.transform(table))
    np.testing.assert_allclose(preparer.transform(table.assign(plan="new"))[:, 3], 1.25 / 2)
    with pytest.raises(InputError, match="no column 'spend'"):
        preparer.transform(table.drop(columns="spend"))


def test_rare_and_unseen_categories_are_pooled():
    preparer = TablePreparer().fit(pd.DataFrame({"c": ["a", "b"] * 200 + ["x", "y"]}))
    matrix = preparer.transform(pd.DataFrame({"c": ["a", "x", "new"]}))
    assert preparer.inverse_transform(matrix)["c"].tolist() == ["a", "(other)", "(other)"]


def test_inverse_transform_gives_original_units():
    table = synthetic()
    preparer = TablePreparer(columns=["spend", "n"])
    back = preparer.fit(table).inverse_transform(preparer.transform(table))
    np.testing.assert_allclose(back, table[["n", "spend"]], atol=1e-9)


@pytest.mark.parametrize("names", [["x", "y"], ["pickup_lat", "pickup_lon"]])
def test_coordinates_keep_their_proportions(names):
    points = np.random.default_rng(0).normal([40, -70], [1, 5], (100, 2))
    ratios = pdist(TablePreparer().fit_transform(pd.DataFrame(points, columns=names))) / pdist(
        points
    )
    np.testing.assert_allclose(ratios, ratios[0])


@pytest.mark.parametrize("values", [[9, 19, 29, 49, 99], [-250, -200, -200, 10, 80, 300]])
def test_ordinary_values_are_not_taken_for_codes(values):
    assert TablePreparer().fit(pd.DataFrame({"v": values})).roles_[0].missing_codes == ()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"a": [1, np.inf]}), "'a' holds 'inf' in row 1"),
        (pd.DataFrame({"a": [*map(str, range(50)), "oops"]}), "numbers stored as text"),
        (pd.DataFrame({"a": ["Ann", "Bo"]}), "no column is left"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns are named 'a'"),
    ],
)
def test_faults_are_named(table, message):
    with pytest.raises(InputError, match=message):
        TablePreparer().fit(table)


def test_pandas_polars_and_read_table_agree_in_a_pipeline():
    pipeline = make_pipeline(TablePreparer(), KMeans(4, n_init=3, random_state=0))
    first, *others = (
        pipeline.fit_predict(f(CUSTOMERS)) for f in (read_table, pd.read_csv, pl.read_csv)
    )
    assert all((labels == first).all() for labels in others)


@pytest.mark.parametrize("name", ["sipu/unbalance.csv", "sipu/a1.csv", "uci/letter.csv"])
def test_public_sets_with_one_unit_keep_their_geometry(data_dir, name):
    table = read_table(data_dir / name).drop(columns="class")
    ratios = TablePreparer().fit_transform(table).std(axis=0) / table.to_numpy().std(axis=0)
    np.testing.assert_allclose(ratios, ratios[0])


def test_penguins_fall_into_species(data_dir):
    table = read_table(data_dir / "mixed/penguins.csv")
    matrix = TablePreparer(ignore=["class"]).fit_transform(table)
    labels = KMeans(3, n_init=10, random_state=0).fit_predict(matrix)
    assert adjusted_rand_score(table["class"], labels) >= 0.7


def test_the_air_quality_code_is_missing_in_every_column(data_dir):
    roles = TablePreparer().fit(read_table(data_dir / "wild/AirQualityUCI.csv")).roles_
    assert [role.missing_codes for role in roles[2:]] == [(-200,)] * 13


def test_a_wide_table_shares_its_bins_and_blocks_still_give_the_same_result(monkeypatch):
    monkeypatch.setattr("densemeans.tables.schema.summaries._ALL_BINS", 1)
    table = pd.DataFrame(np.random.default_rng(0).normal(5, 2, (6000, 2)), columns=["a", "b"])
    whole = TablePreparer("standard").fit(table)
    blocks = (table[start : start + 700] for start in range(0, 6000, 700))
    assert TablePreparer("standard").fit_blocks(blocks).steps_ == whole.steps_
    error = abs(whole.transform(table) - (table - table.mean()) / table.std(ddof=0)).max().max()
    assert 1e-9 < error < 5e-3
