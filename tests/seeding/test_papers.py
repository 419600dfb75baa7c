import numpy as np
import pytest

from densemeans import KMeans, compare
from densemeans.neighbors.pairs import mean_distance, tile_points
from densemeans.seeding.coupling import unit_box
from tests.datasets import public


@pytest.mark.parametrize(
    ("method", "name", "rows", "inertia"),
    [
        ("oicm", "iris", [4, 78], 152.3687),
        ("oicm", "iris", [4, 78, 81], 78.9451),
        ("oicm", "liver", [189, 322], 424059.2166),
        ("oicm", "pima", [579, 228], 5142376.4560),
        ("cao", "iris", [23, 86, 109], 78.9408),
        ("cao", "liver", [35, 189], 423980.8838),
        ("cao", "pima", [579, 228], 5142376.4560),
    ],
)
def test_the_printed_rule_picks_the_known_rows(data_dir, method, name, rows, inertia):
    X, _ = public(data_dir, f"uci/{name}")
    model = KMeans(len(rows), init=method, tol=0).fit(X)
    np.testing.assert_array_equal(model.initial_centers_, X[rows])
    assert model.inertia_ == pytest.approx(inertia, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "k", "epsilon", "accuracy"),
    [
        ("iris", 2, 0.6446, 0.98),
        ("iris", 3, 0.6446, 0.8867),
        ("liver", 2, 0.4329, 0.5507),
        ("pima", 2, 0.6048, 0.6602),
    ],
)
def test_oicm_has_the_known_radius_and_accuracy(data_dir, name, k, epsilon, accuracy):
    X, y = public(data_dir, f"uci/{name}")
    y = y == "Iris-setosa" if (name, k) == ("iris", 2) else y
    tiled = tile_points(unit_box(X), np.ones(len(X)))
    assert mean_distance(tiled, None) == pytest.approx(epsilon, abs=5e-5)
    assert compare(X, k, "oicm", y).accuracy.item() == pytest.approx(accuracy, abs=5e-5)


EVERY_ROW = [152.348, 78.851, 57.228, 46.446, 39.040, 34.306, 29.990, 27.788, 25.966]
ONE_ROW = [152.348, 78.856, 57.256, 46.695, 39.603, 35.385, 30.501, 28.578, 26.752]


@pytest.mark.parametrize(
    ("method", "known"),
    [("global", EVERY_ROW), ("fast-global", ONE_ROW), ("modified-global", ONE_ROW)],
)
def test_the_global_methods_reach_the_known_values_on_iris(data_dir, method, known):
    X, _ = public(data_dir, "uci/iris_fisher")
    found = [KMeans(k, init=method, tol=0).fit(X).inertia_ for k in range(2, 11)]
    np.testing.assert_array_less(found, np.array(known) + 1e-3)


def test_the_repaired_rules_match_the_default_and_on_average_one_run_of_plus_plus(data_dir):
    excess = {}
    for path in sorted(data_dir.glob("sipu/*.csv")):  # All but the two sets of 100,000 rows.
        X, y = public(data_dir, f"sipu/{path.stem}")
        table = compare(X, y.nunique(), ["density", "oicm", "cao", "k-means++"])
        excess[path.stem] = table.inertia.to_numpy()[1:] / table.inertia["density"] - 1
    for name in "s1", "r15", "dim032":
        assert excess[name][:2].max() < 0.01
    oicm, cao, plus_plus = np.mean(list(excess.values()), axis=0)
    assert max(oicm, cao) <= plus_plus


@pytest.mark.parametrize("name", ["s1", "s3", "a1", "d31", "r15", "dim032"])
def test_max_min_matches_the_default_on_even_clusters(data_dir, name):
    X, y = public(data_dir, f"sipu/{name}")
    assert compare(X, y.nunique(), ["density", "max-min"]).gap["max-min"] < 1e-3
