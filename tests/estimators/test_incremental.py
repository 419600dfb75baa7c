import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils import estimator_checks

from densemeans import DBIKMeans, IKMeans, InputError, load, report, save
from tests.datasets import same_partition, three_blobs
from tests.naive import mixed as naive

B, y = three_blobs()
both = pytest.mark.parametrize("make", [DBIKMeans, lambda **more: IKMeans(3, **more)])


def calls(n_rows, seed=0):
    """Synthetic connections, in which a fourth service starts in the last third."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=n_rows)
    kind[2 * n_rows // 3 :][::10] = 3
    table = pd.DataFrame(
        {
            "seconds": 10 * kind + rng.normal(size=n_rows),
            "service": np.array(["web", "mail", "dns", "ssh"])[kind],
            "bytes": 500 * (kind % 2) + 40 * rng.standard_t(5, n_rows),
        }
    )
    table.loc[::97, "bytes"] = np.nan
    return table, pd.Series(np.where(kind == 3, "attack", "normal"))


@estimator_checks.parametrize_with_checks([DBIKMeans(), IKMeans(2)])
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@both
@pytest.mark.parametrize(
    "X",
    [
        *(
            B,
            B + 1e9,
            (B + 1e5).astype("f4"),
            np.c_[B, np.full(150, 1.7e12)],
            B * 1e-170,
            B * 1e150,
        ),
        *(np.asfortranarray(B), B.astype(">f8"), (8 * B + 50).astype("u1"), B.tolist()),
        *(pd.DataFrame(B).astype("Float64"), pl.DataFrame(B)),
    ],
)
def test_offsets_scales_and_containers_change_nothing(make, X):
    model = make().fit(X)
    assert same_partition(model.labels_, y)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@both
def test_fit_ignores_row_order_and_threads(make):
    table = calls(30_000)[0]
    order = np.random.default_rng(0).permutation(len(table))
    one, other = make(n_jobs=1).fit(table), make(n_jobs=8).fit(table.iloc[order])
    np.testing.assert_array_equal(one.labels_[order], other.labels_)
    np.testing.assert_array_equal(one.score_samples(table), other.score_samples(table))
    assert (np.diff(one.cluster_sizes_) <= 0).all()


@both
@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": list("xyz") * 20, "b": list("pqr") * 20}),
        pd.DataFrame({"a": [1.0, 5.0, 9.0] * 20, "same": 7, "none": np.nan}),
        pd.DataFrame({"a": ["x", None, "z"] * 20, "day": pd.date_range("2020", periods=60)}),
    ],
)
def test_three_repeated_rows_are_three_clusters(make, table):
    assert same_partition(make().fit_predict(table), [0, 1, 2] * 20)
    assert same_partition(make().partial_fit(table).predict(table), [0, 1, 2] * 20)


@both
def test_columns_are_matched_by_name(make):
    table = calls(600)[0]
    model = make().fit(table)
    np.testing.assert_array_equal(model.predict(table.iloc[:, ::-1].assign(z=1)), model.labels_)
    assert (model.score_samples(table.assign(service="new")) < model.score_samples(table)).any()
    with pytest.raises(InputError, match="no column 'bytes'"):
        model.predict(table.drop(columns="bytes"))


@both
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_bad_input_is_named(make, method):
    endless = B.copy()
    endless[7, 1] = np.inf
    for arguments, message in (
        ((endless,), "row 7, column 1 holds infinity"),
        ((B[:0],), "no rows"),
        ((B, y[:5]), "one label for each"),
        ((B, None, -np.ones(150)), "cannot be negative"),
    ):
        with pytest.raises(InputError, match=message):
            getattr(make(), method)(*arguments)
    with pytest.raises(InputError, match="no labels"):
        getattr(make(), method)(B).classify(B)


@both
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_batches_and_a_restart_give_the_same_stream(make, size, tmp_path):
    table, labels = calls(900 if size == 1 else 6000)
    options = {"sample_size": 100} | ({"max_cells": 110} if make is DBIKMeans else {})
    whole, model, parts = make(**options), make(**options), []
    expected = whole.observe(table, labels)
    for start in range(0, len(table), size):
        parts.append(model.observe(table[start : start + size], labels[start : start + size]))
        if start // size in (2, len(table) // size // 2):
            save(model, tmp_path / "state.dm")
            model = load(tmp_path / "state.dm")
    pd.testing.assert_frame_equal(pd.concat(parts).astype(str), expected.astype(str))
    pd.testing.assert_frame_equal(model.describe(), whole.describe())
    np.testing.assert_array_equal(model.score_samples(table), whole.score_samples(table))
    assert (expected.cluster[:32] == -1).all() and (expected.cluster[32:] >= 0).all()


def test_a_row_is_classified_before_its_label_is_learnt():
    table, labels = calls(6000)
    predicted = DBIKMeans().observe(table, labels).predicted
    assert predicted[4000] == "normal" != labels[4000]
    assert (predicted[5000:] == labels[5000:]).all()


def test_describes_each_cluster():
    table = calls(6000)[0]
    found = DBIKMeans().fit(table).describe().set_index("service")
    assert found["size"].to_dict() == table.service.value_counts().to_dict()
    assert found.loc["ssh", "first_seen"] == 4000
    assert found.loc["ssh", "seconds"] == pytest.approx(30, abs=0.5)


def test_categories_that_never_repeat_are_forgotten():
    table, model = calls(40_000)[0], DBIKMeans()
    model.partial_fit(table.assign(session=table.index.astype(str)))
    held = model.n_cells_ + 2 * model.sample_size + 256  # Cells, the fair sample and the buffer.
    assert len(model._spellings) <= held and model.n_clusters_ == 4


def test_ikmeans_follows_its_formula():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.random((300, 2)) * np.linspace(1, 9, 300)[:, None], rng.random(300) < 0.1]
    rows[:, 2] += 1
    model = IKMeans(1, sample_size=32, categorical=[2]).partial_fit(rows[:32])
    points = model._stream.clustering.metric.points(model._schema.encode(rows))
    pairs = naive.dissimilarities(points[:32], points[:32], 2)
    widths = np.quantile(-model.score_samples(rows[:32]), 0.99)
    assert model.threshold_ == pytest.approx(max(pairs.sum() / 32 / 31, 2 * widths))
    expected = naive.ikmeans_pass([list(points[:32])], points[32:], 2, model.threshold_)
    assert model.partial_fit(rows[32:]).labels_.tolist() == expected and max(expected) > 3


@pytest.mark.parametrize("gap", [20, 100])
@pytest.mark.parametrize("seed", range(3))
def test_ikmeans_seeds_small_far_blobs_and_starts_no_cluster_in_a_tail(gap, seed):
    kinds = np.repeat([0, 1, 2], [2000, 20, 20])
    X = np.random.default_rng(seed).normal(size=(2040, 2)) + gap * np.eye(3, 2, -1)[kinds]
    assert same_partition(IKMeans(3).fit_predict(X), kinds)


def test_ikmeans_gives_more_clusters_than_its_sample_size():
    X = np.random.default_rng(0).random((500, 2))
    assert IKMeans(60, sample_size=32).fit(X).n_clusters_ == 60


@both
def test_a_loaded_model_classifies_and_reports(make, tmp_path):
    table, labels = calls(900)
    save(model := make().fit(table, labels), tmp_path / "model.dm")
    loaded = load(tmp_path / "model.dm")
    np.testing.assert_array_equal(loaded.classify(table), model.classify(table))
    assert type(model).__name__ in report(loaded, table).html


def test_dask_gives_the_model_found_in_memory(client):
    import dask.array as da
    import dask.dataframe as dd

    table, labels = calls(30_000)
    expected = DBIKMeans().fit(table, labels)
    parts = dd.from_pandas(table.assign(label=labels), npartitions=5)
    frame = parts[list(table)]
    model = DBIKMeans().fit(frame, parts.label)
    np.testing.assert_array_equal(model.labels_.compute(), expected.labels_)
    np.testing.assert_array_equal(model.classify(frame).compute(), expected.classify(table))
    pd.testing.assert_frame_equal(model.describe(), expected.describe())
    ragged = da.from_array(B, chunks=((1, 0, 100, 49), (1, 1)))
    found = DBIKMeans().fit_predict(ragged).compute()
    np.testing.assert_array_equal(found, DBIKMeans().fit_predict(B))
    with pytest.raises(InputError, match="not in Dask"):
        IKMeans().fit(frame)
