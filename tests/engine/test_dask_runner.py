import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from densemeans import InputError, KMeans, load, profile, save
from densemeans.engine import dask_runner as cluster
from densemeans.engine.progress import listening
from densemeans.seeding.methods import NAMES
from tests.datasets import blobs

pytestmark = pytest.mark.usefixtures("client")
X = blobs(30_000, 4, 9, spread=2)[0]
FORMS = {
    "even chunks": lambda: da.from_array(X, (7000, -1)),
    "empty and one-row chunks": lambda: da.from_array(X, ((0, 1, 0, 20_000, 9999, 0), -1)),
    "chunks across columns": lambda: da.from_array(X, (11_000, 3)),
    "unknown lengths": lambda: (whole := da.from_array(X, (9000, -1)))[whole[:, 0] < np.inf],
    "data frame": lambda: dd.from_pandas(pd.DataFrame(X), npartitions=11),
}


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(cluster, "_PARTITION_BYTES", 2**16)


@pytest.mark.parametrize("form", FORMS)
def test_any_chunking_gives_the_in_memory_answer_lazily(form):
    lazy, expected = FORMS[form](), KMeans(7).fit(X)
    model = KMeans(7).fit(lazy)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(model.labels_.compute(), expected.labels_)
    np.testing.assert_array_equal(model.predict(lazy).compute(), expected.labels_)
    np.testing.assert_array_equal(expected.transform(lazy).compute(), expected.transform(X))
    assert model.inertia_ == pytest.approx(expected.inertia_) == -model.score(lazy)


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": "auto"},
        {"metric": "cosine"},
        {"init": "k-means++", "random_state": 0},
        {"n_clusters": 3, "init": np.array([[0.0] * 4, [1] * 4, [99] * 4])},
    ],
)
def test_options_and_weights_act_as_in_memory(options):
    weights = np.arange(len(X)) % 3
    expected = KMeans(**options).fit(X, sample_weight=weights)
    model = KMeans(**options).fit(FORMS["even chunks"](), sample_weight=da.from_array(weights, 999))
    np.testing.assert_array_equal(model.labels_.compute(), expected.labels_)


@pytest.mark.parametrize("init", NAMES)
def test_every_seeding_gives_its_in_memory_answer(init):
    rows = X[:600] if init == "global" else X[:6000]
    model = KMeans(4, init=init, n_init=1, max_iter=2, random_state=0)
    labels = model.fit_predict(da.from_array(rows, (2500, -1))).compute()
    np.testing.assert_array_equal(labels, model.fit_predict(rows))


def test_a_model_fitted_on_a_cluster_saves_and_reports(tmp_path):
    model = KMeans(7).fit(FORMS["even chunks"]())
    save(model, tmp_path / "model.dm")
    np.testing.assert_array_equal(load(tmp_path / "model.dm").predict(X), model.labels_.compute())
    assert profile(model, X)["size"].tolist() == model.cluster_sizes_.tolist()


def test_works_without_a_cluster():
    with dask.config.set(scheduler="threads"):
        labels = KMeans(7).fit_predict(FORMS["even chunks"]()).compute()
    np.testing.assert_array_equal(labels, KMeans(7).fit_predict(X))


@pytest.mark.parametrize("cell", [np.nan, "x"])
def test_a_bad_cell_is_named_by_its_row_in_the_whole(cell):
    kind = object if isinstance(cell, str) else float
    table = pd.DataFrame(X, columns=list("abcd"), dtype=kind, copy=True)
    table.loc[25_000, "c"] = cell
    with pytest.raises(InputError, match="row 25000, column 'c'"):
        KMeans(3).fit(dd.from_pandas(table, npartitions=4))


def test_a_worker_killed_in_mid_fit_changes_nothing(client):
    killed = []

    def kill(stage, done, total):
        if stage == "Refining" and done == 3 and not killed:
            busiest = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
            killed.append(client.run(os.getpid)[busiest])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    model = KMeans(7, init=X[:7], max_iter=8)
    with listening(kill):
        labels = model.fit_predict(FORMS["even chunks"]()).compute()
    assert killed
    np.testing.assert_array_equal(labels, model.fit_predict(X))
