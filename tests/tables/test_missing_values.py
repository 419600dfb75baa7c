"""A row goes by the values that it has. Gaps make no cluster, and improve no verdict."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from densemeans import FCM, DBIKMeans, InputError, KMeans, TablePreparer, profile, report
from densemeans.engine.files import FileRows
from densemeans.estimators.methods import METHODS
from tests.cli.running import facts, run
from tests.datasets import same_partition

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitted(table, *options):
    table.assign(row_id=range(len(table))).to_csv("in.csv", index=False)
    return facts("fit", "in.csv", "-o", "out.csv", *options), pd.read_csv("out.csv").cluster.values


def groups(n_rows=600, n_columns=6, gaps=0.0, apart=3.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_rows)
    X = rng.normal(size=(3, n_columns))[y] * apart + rng.normal(size=(n_rows, n_columns))
    table = pd.DataFrame(X * np.arange(1, n_columns + 1) ** 2, columns=list("abcdefgh")[:n_columns])
    return table.mask(rng.random(X.shape) < gaps), y


def survey(apart, seed=0):
    """Twenty items from 1 to 6, of which a quarter of the respondents answer five."""
    rng = np.random.default_rng(seed)
    y, left = rng.integers(4, size=2000), rng.random(2000) < 0.25
    answers = np.rint(3.5 + apart * rng.normal(size=(4, 20))[y] + rng.normal(size=(2000, 20)))
    answers[left, 5:] = np.nan
    return pd.DataFrame(answers.clip(1, 6)).add_prefix("q"), y, left


@pytest.mark.parametrize("method", METHODS)
def test_rows_without_values_are_not_fitted_and_are_counted(method):
    table = groups(150, 3, apart=0)[0]
    alone, expected = fitted(table, "--method", method)
    padded = table.reindex(range(-60, 150))
    found, labels = fitted(padded, "--method", method, "--save", "m.dm", "--report", "r.html")
    assert labels.tolist() == [-1] * 60 + expected.tolist()
    assert (found["empty_rows"], found["noise"]) == (60, alone["noise"] + 60)
    assert not found["clear"] and "60 rows have no values" in found["verdict"]
    run("predict", "m.dm", "in.csv", "-o", "again.csv")
    assert pd.read_csv("again.csv").cluster.tolist() == labels.tolist()


def test_a_stream_passes_over_rows_without_values():
    table = groups(300, 3)[0]
    table.iloc[100:200] = np.nan
    model = DBIKMeans()
    verdicts = model.observe(table)
    assert (verdicts.cluster[100:200] == -1).all() and (verdicts.cluster[200:] >= 0).all()
    assert model.cluster_sizes_.sum() == 200


def test_a_row_with_only_the_last_years_goes_with_its_like():
    levels = np.r_[np.linspace(900, 1100, 12), np.linspace(38_000, 43_000, 6), 62_000]
    table = pd.DataFrame(np.outer(levels, 1.03 ** np.arange(10)), columns=range(2010, 2020))
    table.iloc[-1, :8] = np.nan
    assert fitted(table, "-k", 2)[1].tolist() == [0] * 12 + [1] * 7


def test_a_gap_follows_groups_that_no_straight_line_does():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    centers = np.array([[0, 0, 0, 0], [10, 50, 900, 7], [20, 0, 0, 0]])
    table = pd.DataFrame(centers[y] + rng.normal(size=(600, 4)) * [1, 4, 70, 0.6])
    table.iloc[:100, 1:] = np.nan
    assert same_partition(make_pipeline(TablePreparer(), KMeans(3)).fit_predict(table), y)


@pytest.mark.parametrize("apart", [0, 1.2])
@pytest.mark.parametrize("options", ["-k auto", "-k 8", "--method fcm", "--method dbik"])
@pytest.mark.parametrize("worded", [False, True])
def test_those_who_leave_a_survey_make_no_segment(apart, options, worded):
    table, _, left = survey(apart)
    table = table.map(lambda v: "uvwxyz"[int(v) - 1], na_action="ignore") if worded else table
    found, labels = fitted(table, *options.split())
    assert max(left[labels == cluster].mean() for cluster in set(labels)) < 0.6
    assert apart or not found["clear"]


def test_those_who_leave_go_by_their_answers():
    table, y, left = survey(1.5)
    labels = fitted(table, "-k", 4)[1]
    best = KMeans(4).fit_predict(table.iloc[:, :5])
    assert adjusted_rand_score(y[left], labels[left]) > 0.9 * adjusted_rand_score(y, best)


@pytest.mark.parametrize("apart", [0, 1, 2])
@pytest.mark.parametrize("gaps", [0.15, 0.4])
def test_gaps_improve_no_verdict(apart, gaps):
    whole, holed = (fitted(groups(apart=apart, gaps=q)[0], "-k", 3)[0] for q in (0, gaps))
    assert holed["silhouette"] < whole["silhouette"] + 0.01 and holed["clear"] <= whole["clear"]


def test_a_gap_is_its_expected_value_under_the_mixture():
    table = groups(gaps=0.3)[0].assign(kind=np.array(list("pqr"))[groups()[1]])
    table.loc[::7, "kind"] = None
    preparer = TablePreparer("none").fit(table)
    mix, filled = preparer.filler_, preparer.transform(table)
    assert len(mix.shares) >= 3
    for row in range(40):
        seen = np.r_[table.iloc[row, :6].notna(), [pd.notna(table.kind[row])] * 3]
        z = (filled[row] - mix.origin) / mix.unit
        numbers = norm.pdf(z[:6], mix.means[:, :6], np.sqrt(mix.variances[:, :6]))
        levels = np.maximum(mix.means[:, 6:], 2.0**-16) ** z[6:]
        chances = mix.shares * np.hstack([numbers, levels])[:, seen].prod(axis=1)
        np.testing.assert_allclose(
            z[~seen], (chances @ mix.means / chances.sum())[~seen], atol=2e-5
        )


@pytest.mark.parametrize("kind", [KMeans, FCM])
def test_every_runner_and_order_gives_the_same_labels_and_whole_sizes(kind):
    table = groups(5000, 4, gaps=0.35, apart=0.5)[0]
    weights = np.arange(5000) % 3
    model = make_pipeline(TablePreparer(), kind(5)).fit(table)
    labels, X = model[1].labels_, model[0].transform(table)
    assert (labels == -1).tolist() == table.isna().all(axis=1).tolist()
    assert model[1].cluster_sizes_.tolist() == sorted(np.bincount(labels + 1)[1:], reverse=True)
    lazy, lazy_model = dd.from_pandas(table, npartitions=4), make_pipeline(TablePreparer(), kind(5))
    for others in (
        model.predict(table),
        make_pipeline(TablePreparer(), kind(5)).fit_predict(table[::-1])[::-1],
        kind(5).fit_predict(FileRows([X[:999], X[999:]])),
        kind(5).fit_predict(pickle.loads(pickle.dumps(X.copy()))),
        lazy_model.fit_predict(lazy),
        lazy_model.predict(lazy),
    ):
        np.testing.assert_array_equal(np.asarray(others), labels)
    weighted = kind(5).fit(X, sample_weight=weights)
    assert weighted.cluster_sizes_.sum() == weights[labels >= 0].sum()
    for rows in FileRows([X]), model[0].transform(lazy):
        others = kind(5).fit(rows, sample_weight=weights).labels_
        np.testing.assert_array_equal(np.asarray(others), weighted.labels_)


def test_the_verdict_is_the_same_from_disk():
    table = groups(60_000, 4, gaps=0.35, apart=1)[0]
    held, spilled = (fitted(table, "-k", 3, *more)[0] for more in ([], ["--memory", "1MB"]))
    assert spilled["fitted_in"] == "disk" and held["empty_rows"] > 0
    for key in "verdict", "silhouette", "sizes", "empty_rows":
        assert held[key] == spilled[key]


def test_a_report_neither_draws_nor_quotes_rows_without_values():
    table = groups(90, 3)[0].reindex(range(100)).assign(who=[f"person-{n}" for n in range(100)])
    model = make_pipeline(TablePreparer(), KMeans(3)).fit(table)
    page = report(model, table).html
    assert page.count('r="3"/>') == 90 and not any(f"person-{n}<" in page for n in range(90, 100))
    assert profile(model, table).loc[-1, ["name", "size"]].tolist() == ["no values", 10]


def test_a_fit_on_nothing_but_empty_rows_is_refused():
    table = groups(50, 3)[0]
    with pytest.raises(InputError, match="no row has a value"):
        KMeans(2).fit(TablePreparer().fit(table).transform(table * np.nan))


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("make", [lambda: KMeans(3), lambda: FCM(3), DBIKMeans])
def test_the_frames_of_set_output_keep_what_is_known(make, output):
    table = groups(gaps=0.1)[0]
    table[:30] = np.nan
    expected = make_pipeline(TablePreparer(), make()).fit_predict(table)
    model = make_pipeline(TablePreparer().set_output(transform=output), make())
    assert (expected[:30] == -1).all()
    np.testing.assert_array_equal(model.fit_predict(table), expected)
    np.testing.assert_array_equal(model.predict(table), expected)


def test_what_is_known_follows_the_dtype_and_never_a_frame_whose_rows_moved():
    table = groups()[0]
    table[:30] = np.nan
    matrix = TablePreparer().fit_transform(table).astype(np.float32)
    assert np.flatnonzero(KMeans(3).fit_predict(matrix) < 0).tolist() == list(range(30))
    frame = TablePreparer().set_output(transform="pandas").fit_transform(table)
    frame.loc[len(frame)] = 0.0
    assert KMeans(3).fit_predict(frame).min() == 0


@pytest.mark.parametrize("learn", [DBIKMeans.fit, DBIKMeans.partial_fit])
@pytest.mark.parametrize("seed", range(3))
def test_gaps_make_no_peak_of_density_and_split_no_cluster(learn, seed):
    rng = np.random.default_rng(seed)
    blob = rng.normal(size=(900, 2))
    blob[:300, 0] = blob[300:600, 1] = np.nan
    assert learn(DBIKMeans(), rng.permutation(blob)).n_clusters_ == 1
    y = rng.integers(3, size=900)
    rows = rng.normal(size=(900, 4)) + 8 * y[:, None]
    rows[y == 1, :2] = np.nan  # Its nearest whole rows lie on both sides.
    assert same_partition(learn(DBIKMeans(), rows).predict(rows), y)
