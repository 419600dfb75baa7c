"""`KMeans.partial_fit`, and the summary that it keeps."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from densemeans import InputError, KMeans, load, save
from densemeans.kmeans.online import summary
from densemeans.kmeans.online.micro import Labelled
from densemeans.kmeans.online.numbers import keep_numbers
from tests.datasets import blobs, same_partition

X, TRUTH = blobs(6000, 5, 12, spread=100)


def stream(model, rows, size=200):
    for first in range(0, len(rows), size):
        model.partial_fit(rows[first : first + size])
    return model


@pytest.mark.parametrize("order", [np.arange(6000), TRUTH.argsort(), X[:, 0].argsort()])
def test_a_stream_in_any_order_ends_with_the_groups(order):
    model = stream(KMeans(12), X[order])
    assert same_partition(model.predict(X), TRUTH)
    assert -model.score(X) < 1.02 * KMeans(12).fit(X).inertia_


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("size", [3, 300])
def test_labels_and_inertia_are_the_batchs_under_the_new_centres(metric, size):
    rows = np.random.default_rng(0).normal(size=(20 * size + 30, 4))
    model = KMeans(9, metric=metric).partial_fit(rows[:30])
    for batch in np.split(rows[30:], 20):
        np.testing.assert_array_equal(model.partial_fit(batch).labels_, model.predict(batch))
        assert model.inertia_ == pytest.approx(-model.score(batch))


def test_the_summary_is_bounded_and_keeps_each_clusters_weight_and_mean(monkeypatch):
    monkeypatch.setattr(summary, "_WAITING_CELLS", 0)
    model, weights = KMeans(3), np.random.default_rng(0).integers(3, size=6000)
    for part in np.split(np.arange(6000), 30):
        kept = model.partial_fit(X[part], sample_weight=weights[part])._summary
        held = Labelled.joined((kept.micro, *kept.waiting))
        assert len(held.weights) <= 2.5 * kept.size
        for label, center in enumerate(model.cluster_centers_):
            own = held.labels == label
            np.testing.assert_allclose(np.average(held.values[own], 0, held.weights[own]), center)
            assert held.weights[own].sum() == model.cluster_sizes_[label]
    overall = np.average(model.cluster_centers_, 0, model.cluster_sizes_)
    np.testing.assert_allclose(overall, np.average(X, 0, weights))


def test_after_fit_a_new_group_takes_a_spare_number_and_the_others_keep_theirs():
    early = TRUTH < 11
    model = KMeans(12).fit(X[early])
    before = model.labels_
    after = stream(model, X[~early]).predict(X)
    assert same_partition(after, TRUTH)
    assert len(np.unique(TRUTH[early][before != after[early]])) == 1
    assert model.fit(X).cluster_sizes_.sum() == 6000 and "_summary" not in vars(model)


def test_the_greatest_overlap_keeps_its_number():
    old, new = np.array([0, 0, 1, 2]), np.array([2, 1, 0, 0])
    assert keep_numbers(old, new, np.array([1.0, 2, 3, 4]), 3).tolist() == [1, 0, 2, 2]


def test_a_saved_stream_resumes_as_if_never_stopped(tmp_path):
    model = stream(KMeans(12), X[:2600])
    assert model._summary.waiting
    save(model, tmp_path / "model.dm")
    resumed = stream(load(tmp_path / "model.dm"), X[2600:])
    np.testing.assert_array_equal(
        resumed.cluster_centers_, stream(model, X[2600:]).cluster_centers_
    )


def test_clusters_are_added_once_there_are_rows_for_them():
    with pytest.warns(UserWarning, match="only 1 distinct"):
        model = KMeans(12).partial_fit(np.zeros((12, 5)))
    assert stream(model, X).n_clusters_ == 12


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_does_not_matter(unit):
    assert same_partition(
        stream(KMeans(12), X[TRUTH.argsort()] * unit, 500).predict(X * unit), TRUTH
    )


def test_a_refused_batch_changes_nothing():
    frame = pd.DataFrame(X[:100], columns=list("abcde"))
    model = KMeans(3).partial_fit(frame)
    kept = model._summary
    for batch, message in [
        (frame.assign(c=np.nan), "'c'"),
        (frame.assign(c=1e300), "cannot be summed"),
        (frame.iloc[:, :4], "feature names"),
        (sparse.csr_array(X), "dense rows"),
    ]:
        with pytest.raises(InputError, match=message):
            model.partial_fit(batch)
    with pytest.raises(InputError, match="began with 3"):
        model.set_params(n_clusters=4).partial_fit(frame)
    assert model._summary is kept
