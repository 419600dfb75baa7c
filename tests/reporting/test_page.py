import html
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

import densemeans
from densemeans import FCM, PCM, IKMeans, InputError, KMeans, TablePreparer, report
from densemeans.profiles.fitted import examine
from densemeans.profiles.matrices import matrix_of
from densemeans.profiles.placement import flat_map, rank_rows
from tests.storage.samples import ESTIMATORS, sample_table


@pytest.fixture
def table():
    X, _ = make_blobs(150, centers=[[0, 100], [10, 100], [0, 110]], random_state=0)
    return pd.DataFrame(X, columns=["width", "height"])


def section(page, name):
    return re.search(f'<section id="{name}">.*?</section>', page.html, re.DOTALL).group()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_gets_all_the_sections(name):
    table = sample_table()
    several = {"n_components": 3} if name == "GaussianMixture" else {}  # One is not judged.
    model = make_pipeline(TablePreparer(), getattr(densemeans, name)(**several)).fit(table)
    page = report(model, table)
    ids = re.findall(r'<section id="(\w+)"', page.html)
    assert ids == ["clusters", "map", "columns", "evidence", "fit", "method"]
    assert page.html.count("<article") == len(set(model[-1].labels_))
    assert not re.search(r"\bnan\b", page.html)


def test_a_chosen_k_shows_its_curve_and_the_same_model_gives_the_same_page(table):
    model = KMeans("auto").fit(table)
    page = report(model, table)
    assert "<h1>3 clear, well-separated groups.</h1>" in page.html
    assert section(page, "fit").count("step chosen") == 2
    assert section(page, "map").count('class="first"') == 3
    assert page == report(model, table)


def test_uniform_noise_is_called_no_clear_groups():
    X = np.random.default_rng(0).random((600, 3))
    assert "<h1>No clear groups" in report(KMeans(4).fit(X), X).html


def test_typical_and_worst_rows_are_the_nearest_and_farthest(table):
    model = KMeans(3).fit(table)
    clustering = examine(model, table)
    typical, misfits = rank_rows(clustering, matrix_of(clustering), 1, 5)
    distances = model.transform(table)
    assert np.concatenate(typical).tolist() == distances.argmin(axis=0).tolist()
    assert misfits.rows.tolist() == np.argsort(-distances.min(axis=1))[:5].tolist()
    assert f"<tr><td>{misfits.rows[0] + 1}</td>" in section(report(model, table), "fit")


def test_two_columns_are_mapped_in_their_own_units(table):
    model = make_pipeline(TablePreparer("standard"), KMeans(3)).fit(table)
    clustering = examine(model, table)
    flat = flat_map(clustering, matrix_of(clustering))
    assert flat.columns == ["width", "height"]
    np.testing.assert_allclose(flat.centers, table.groupby(model[-1].labels_).mean())


@pytest.mark.parametrize(("eps", "words"), [(1.0, "are in no group"), (1e-6, "every row is noise")])
def test_noise_is_reported(table, eps, words):
    page = report(DBSCAN(eps).fit(table), table)
    assert words in page.html
    assert "Rows in no cluster" in page.html


@pytest.mark.parametrize(
    ("rows", "k"),
    [
        ([[1.0]], 1),
        ([[1.0, 2.0, 3.0]] * 5, 1),
        ([[1.0], [2.0], [9.0]], 3),
        (np.arange(60.0).reshape(3, 20) ** 2, 2),
        (np.arange(30.0).reshape(10, 3) * 1e-170, 2),
        (np.arange(20.0).reshape(10, 2) * 1e150, 2),
        (np.arange(20.0).reshape(10, 2) + 1e9, 2),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_tables_give_a_page(rows, k):
    page = report(KMeans(k).fit(rows), rows)
    assert page.html.count("<article") == k
    assert not re.search(r"\b(nan|inf)\b", page.html)


def test_the_python_lines_repeat_the_labels(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.assign(extra=np.arange(150) % 7).to_csv("it's.csv", index=False)
    whole = densemeans.read_table("it's.csv")
    model = make_pipeline(TablePreparer("minmax"), KMeans(4)).fit(whole[["height", "width"]])
    page = report(model, whole, source="it's.csv")
    scope = {}
    exec(html.unescape(re.search('id="python">(.*?)</pre>', page.html, re.DOTALL)[1]), scope)
    np.testing.assert_array_equal(scope["labels"], model[-1].labels_)


def test_a_million_rows_in_many_clusters_stay_under_3_mb():
    X = np.random.default_rng(0).normal(size=(1_000_000, 4))
    model = KMeans(100, init=X[:100]).fit(X[:1000])
    page = report(model, X)
    assert "1,000,000 rows" in page.html
    assert "the 60 largest of 100" in page.html
    assert len(page.html.encode()) < 3e6


def test_a_sample_says_so(table):
    model = KMeans(3).fit(table)
    page = report(model, table, labels=model.labels_, sizes={0: 5000, 1: 3000, 2: 2000})
    assert "10,000 rows" in page.html
    assert "a sample of 150" in page.html


def test_a_comparison_shows_its_columns_ranges_and_winner():
    columns = {"inertia": [10, 12.5], "inertia_min": [10, 11], "inertia_max": [10, 19]}
    page = report(pd.DataFrame({**columns, "own_score": [1, None]}, index=["density", "random"]))
    for text in ("Lowest inertia: density.", "11 to 19", "Own score"):
        assert text in page.html


def test_a_missing_table_or_model_is_named(table):
    with pytest.raises(InputError, match="needs the rows"):
        report(KMeans(2).fit(table))
    with pytest.raises(InputError, match="result of compare"):
        report(table)


@pytest.mark.parametrize(
    ("kind", "heading", "row"),
    [(FCM, "between clusters", 151), (PCM, "least typical", 152), (IKMeans, "unusual", 152)],
)
def test_each_kind_of_method_names_its_own_misfit(table, kind, heading, row):
    model = kind(3).fit(table)
    table.loc[150] = model.cluster_centers_[:2].astype(float).mean(axis=0) + 1e-6
    table.loc[151] = [40, 100]
    fit = section(report(model, table), "fit")
    assert heading in fit
    assert re.search(r"<tr><td>(\d+)", fit)[1] == str(row)


def test_under_the_cosine_metric_a_long_row_is_not_a_misfit():
    X = np.array([[1, 0], [1, 0.01], [900, 1], [1, 0.4], [0, 1], [0.01, 1], [0, 2]])
    clustering = examine(KMeans(2, metric="cosine").fit(X), X)
    assert rank_rows(clustering, matrix_of(clustering), 1, 1)[1].rows.tolist() == [3]
