import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import densemeans
from densemeans import InputError, KMeans, compare, report
from densemeans.profiles.agreement import agreement
from densemeans.seeding.methods import NAMES
from densemeans.workflows.compare import ALL_METHODS
from tests.datasets import blobs, three_blobs


def test_by_default_every_method_gets_a_result_or_a_reason():
    X, y = three_blobs()
    table = compare(X, 3, y=y)
    assert tuple(table.index) == ALL_METHODS
    assert (table.inertia.notna() | (table.note != "")).all()
    assert table.inertia[["density", "oicm", "fcm"]].tolist() == pytest.approx(
        [74.729] * 3, abs=1e-3
    )
    assert (table.seeding_time <= table.total_time)[list(NAMES)].all()
    assert "modified-global" in report(table).html


def test_a_row_holds_what_the_estimator_gives():
    X, y = blobs(300, 2, 7, spread=3)
    table = compare(X, 7, ["max-product", "kmeans"], y)
    for name, init in ("max-product", "max-product"), ("kmeans", "density"):
        model, row = KMeans(7, init=init, tol=0).fit(X), table.loc[name]
        assert (row.inertia, row.n_iter) == (pytest.approx(model.inertia_), model.n_iter_)
        assert row.gap == pytest.approx(model.inertia_ / table.inertia.min() - 1)
        assert row.nmi == pytest.approx(metrics.normalized_mutual_info_score(y, model.labels_))
        assert row.rand == pytest.approx(metrics.rand_score(y, model.labels_))
        assert row.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(y, model.labels_))


def test_random_seedings_show_a_repeatable_mean_and_range():
    X = blobs(300, 2, 9)[0]
    first, second = (compare(X, 9, ["random"]).iloc[0] for _ in range(2))
    assert first.inertia_min < first.inertia < first.inertia_max
    assert first.gap_min == 0 < first.gap
    assert first.inertia == second.inertia != compare(X, 9, "random", random_state=1).inertia.item()


def test_gaps_are_measured_from_a_given_reference():
    row = compare(three_blobs()[0], 3, "oicm", reference=50).iloc[0]
    assert row.gap == pytest.approx(74.729 / 50 - 1, abs=1e-4)


@pytest.mark.parametrize("unit", [1e-170, 1e150])
def test_gaps_survive_extreme_units(unit):
    X, methods = blobs(300, 2, 9)[0], ["density", "max-product"]
    np.testing.assert_allclose(compare(X * unit, 9, methods).gap, compare(X, 9, methods).gap)


def test_a_perfect_fit_has_no_gap():
    assert compare([[0.1], [0.1], [0.1], [0.7]], 3, ["oicm", "random"]).gap.tolist() == [0, 0]


def test_a_method_with_more_groups_neither_has_nor_sets_the_gap():
    table = compare(three_blobs()[0], 2, ["oicm", "dbscan"])
    assert table.n_clusters.tolist() == [2, 3]
    assert table.gap["oicm"] == 0 and np.isnan(table.gap["dbscan"])


def test_a_method_that_refuses_leaves_its_reason_and_the_other_rows(monkeypatch):
    def refuse(self, X):
        raise InputError("too many columns")

    monkeypatch.setattr(densemeans.DBSCAN, "fit_predict", refuse)
    table = compare(three_blobs()[0], 3, ["dbscan", "oicm"])
    assert table.note.tolist() == ["too many columns", ""]
    assert table.inertia.isna().tolist() == [True, False]
    assert compare(three_blobs()[0], 3, "dbscan").inertia.isna().all()


def test_accuracy_matches_each_class_once_and_counts_noise_as_wrong():
    classes = np.array([0, 0, 0, 0, 0, 1, 1, 2, -1])
    assert agreement(classes, np.array([1, 1, 1, 0, 0, 1, 1, -1, 0]))["accuracy"] == 4 / 8


def test_rows_without_a_class_are_not_scored():
    X, y = three_blobs()
    classes = pd.Series(y.astype(str)).mask(np.arange(len(y)) < 20)
    assert compare(X, 3, "oicm", classes).accuracy.item() == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["oicm", "best"]}, "no method called 'best'"),
        ({"methods": []}, "no method was given"),
        ({"y": [1, 2]}, "one class for each of the 150 rows"),
        ({"y": [None] * 150}, "every true class is missing"),
        ({"reference": -1}, "reference must be"),
        ({"n_clusters": 151}, "151 clusters cannot be made from 150 rows"),
        ({"X": [[1.0], [np.nan], [2.0]]}, "row 1, column 0"),
    ],
)
def test_bad_input_is_refused_before_any_method_runs(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(**{"X": three_blobs()[0], "n_clusters": 3, **arguments})
