"""A page shows what was fitted, and nothing that it was told to leave out."""

import html
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.pipeline import make_pipeline

from densemeans import DBSCAN, PCM, KMeans, TablePreparer, report
from densemeans.estimators.methods import METHODS
from densemeans.profiles.fitted import examine
from densemeans.profiles.matrices import matrix_of
from densemeans.profiles.placement import rank_rows
from densemeans.profiles.shortening import Labels
from tests.cli.running import CUSTOMERS, facts, run
from tests.datasets import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def people():
    X, y = blobs(240, 3, 3, spread=4)
    table = pd.DataFrame(X.round(2), columns=["age", "spend", "calls"])
    table.loc[::11, "spend"], table.loc[::17, "age"] = -200, np.nan
    return table.assign(
        name=[f"Secret {n}" for n in range(240)],
        illness=np.array(["hidden-a", "hidden-b", "hidden-c"])[y],
        salary=[*(7_770_000 + 7 * np.arange(239)), "hush"],
        happy=np.array(["Disagree", "Neutral", "Agree"])[y],
        plan=np.array(["basic", "plus"])[y % 2],
    )


def page():
    return html.unescape(Path("r.html").read_text("utf-8"))


@pytest.mark.parametrize("method", ["kmeans", "dlfcm", "dbscan", "dbik"])
def test_ignored_columns_reach_neither_the_page_nor_the_model(method):
    people().to_csv("in.csv", index=False)
    options = "--ignore", "NAME,illness,salary", "--describe", "plan", "--method", method
    found = facts("fit", "in.csv", *options, "--report", "r.html", "--save", "m.dm")
    with zipfile.ZipFile("m.dm") as archive:
        model = b"".join(map(archive.read, archive.namelist())).decode("latin-1")
    for text in page(), model, json.dumps(found):
        assert not re.search(r"Secret|hidden-|7,?770,?\d{3}\b|hush", text)
    assert "plan: " in page() and "plan" not in found["columns"] and "basic" not in model


def test_a_report_from_python_leaves_out_ignored_columns_too():
    table = people().drop(columns="salary")
    preparer = TablePreparer(ignore=["name"], describe=["illness"])
    text = report(make_pipeline(preparer, KMeans(3)).fit(table), table).html
    assert "Secret" not in text and "hidden-a" in text


@pytest.mark.parametrize(
    "options",
    [
        *(f"--method {method}" for method in METHODS),
        "--metric cosine -k 3",
        "--init random -k 4 --scale minmax",
        "--missing Neutral,basic --describe calls",
        "--columns age,happy --method dbik",
    ],
)
@pytest.mark.parametrize("files", [["in.csv"], ["a.csv", "b.csv"]])
def test_the_python_lines_give_the_same_labels(options, files):
    for name, part in zip(files, np.array_split(np.arange(240), len(files)), strict=True):
        people().iloc[part].to_csv(name, index=False, sep=";")
    words = *files, *options.split(), "--ignore", "salary", "--sep", ";"
    run("fit", *words, "--report", "r.html", "-o", "out.csv")
    names = {}
    exec(re.search(r'<pre id="python">(.*?)</pre>', page(), re.S)[1], names)
    assert names["labels"].tolist() == pd.read_csv("out.csv").cluster.tolist()
    headlines = (
        re.search("<h1>.*", Path(p).read_text("utf-8"))[0] for p in ("r.html", "report.html")
    )
    assert len(set(headlines)) == 1


def test_noise_is_ranked_by_its_distance_from_any_cluster(monkeypatch):
    monkeypatch.setattr("densemeans.profiles.placement.NEAREST_AT_ONCE", 16)
    rng = np.random.default_rng(0)
    turns = rng.random(2000) * 2 * np.pi
    ring = 10 * np.column_stack([np.sin(turns), np.cos(turns)])
    X = np.vstack([[0, 0], rng.uniform(-14, 14, (150, 2)), ring])
    model = DBSCAN(0.3).fit(X)
    clustering, noise = examine(model, X), np.flatnonzero(model.labels_ < 0)
    distances = cdist(X[noise], X[model.labels_ >= 0]).min(axis=1)
    misfits = rank_rows(clustering, matrix_of(clustering), 1, 5)[1]
    assert (
        misfits.rows.tolist() == noise[np.argsort(-distances)[:5]].tolist() and misfits.rows[0] == 0
    )
    np.testing.assert_allclose(misfits.values, np.sort(distances)[:-6:-1])


@pytest.mark.parametrize(
    "options", ["-k 3", "--method dbscan", "--method dbik", "--method pcm -k 3"]
)
def test_the_column_that_makes_a_row_odd_is_shown(options):
    table = pd.DataFrame(blobs(600, 12, 3)[0], columns=list("abcdefghijkl"))
    table["dull"] = np.random.default_rng(1).normal(50, 1, 600)
    table.loc[123, "dull"] = 98765
    table.to_csv("in.csv", index=False)
    run("fit", "in.csv", "--report", "r.html", *options.split())
    first = re.search(r"<tr><td>124</td>.*?</tr>", page().partition('misfits">')[2], re.S)[0]
    assert "dull: 98765" in first


def test_every_figure_is_of_the_clusters_on_the_page():
    X = blobs(300, 4, 3, spread=1.5)[0]
    for model in PCM("auto"), KMeans("auto", init="random", n_init=1, max_iter=1, random_state=0):
        text = report(model.fit(X), X).html
        assert f"is {silhouette_score(X, model.labels_):.2f}." in text
        assert ("<h2>Why " in text) == isinstance(model, KMeans)
    merged = report(model, X, labels=np.zeros(300, int)).html
    assert "One group" in merged and "silhouette" not in merged and "<h2>Why " not in merged


def test_a_summary_of_fewer_clusters_than_were_chosen_names_no_runner_up(monkeypatch):
    fit = PCM.fit
    monkeypatch.setattr(PCM, "fit", lambda self, X: (fit(self, X).labels_.fill(0), self)[1])
    found = facts("fit", CUSTOMERS, "--method", "pcm")
    assert (found["n_clusters"], found["silhouette"], found["runner_up"]) == (1, None, None)


def test_the_verdict_and_the_names_do_not_depend_on_the_order_of_many_rows():
    X = blobs(70_000, 4, 2, spread=0.0)[0] + 3 * (np.arange(70_000) % 2)[:, None]
    found = []
    for rows in X, X[::-1], np.roll(X, 999, axis=0):
        np.save("in.npy", rows)
        found.append([facts("fit", "in.npy", "-k", 2)[key] for key in ("silhouette", "names")])
    assert found[0] == found[1] == found[2]


ASKED = [
    f"Please tell us how satisfied you were with the {part} during your most recent stay (1 to 10)"
    for part in ("room", "room service", "breakfast", "reception staff")
]


def test_long_names_that_differ_in_the_middle_get_different_labels():
    table = pd.DataFrame(blobs(200, 4, 4)[0], columns=ASKED)
    table["asked"] = ASKED * 50
    table.to_csv("in.csv", index=False)
    summary = run("fit", "in.csv", "-k", 4, "--report", "r.html").stdout
    for text in summary, page():
        assert all(part in text for part in ("room service", "breakfast", "reception staff"))
    for labels in re.findall(r"<table.*?</table>", page(), re.S):
        labels = re.findall(r"<th[^>]*><bdi>(.*?)</bdi>", labels)
        assert len(set(labels)) == len(labels)


@pytest.mark.parametrize("length", [12, 24, 44])
def test_labels_always_differ(length):
    parts = np.random.default_rng(0).choice(["a", "bb", "long_part ", "é" * 20], (300, 9))
    texts = set(map(str.strip, map("".join, parts)))
    labels = Labels(texts)
    assert len({labels(text, length) for text in texts}) == len(texts)


def test_each_row_of_compare_is_what_fit_gives():
    table = pd.read_csv(CUSTOMERS)
    table.iloc[:7, 1:] = None
    table.to_csv("in.csv", index=False)
    options = {name: ["--method", name] for name in METHODS} | {"oicm": ["--init", "oicm"]}
    compared = facts(
        "compare", "in.csv", "-k", 4, "--truth", "plan", "--methods", ",".join(options)
    )
    for row in compared["methods"]:
        given = options[row["method"]] + ["-k", 4] * (
            row["method"] not in ("dbscan", "hdbscan", "dbik")
        )
        found = facts("fit", "in.csv", "--ignore", "plan", "-o", "out.csv", *given)
        out = pd.read_csv("out.csv")[7:]
        assert row["n_clusters"] == found["n_clusters"]
        assert row["adjusted_rand"] == pytest.approx(adjusted_rand_score(out.plan, out.cluster))
        assert row["inertia"] == pytest.approx(found.get("inertia", row["inertia"]), rel=1e-4)


def test_with_a_truth_the_headline_ranks_by_it():
    turns, y = np.linspace(0, 2 * np.pi, 200).repeat(2), np.arange(400) % 2
    rings = {"x": (1 + 2 * y) * np.sin(turns), "y": (1 + 2 * y) * np.cos(turns), "class": y}
    pd.DataFrame(rings).to_csv("in.csv", index=False)
    options = "-k", 2, "--truth", "class", "--methods", "kmeans,dbscan", "--report", "r.html"
    assert "Highest accuracy: dbscan." in run("compare", "in.csv", *options).stdout
    assert "<h1>Highest accuracy: dbscan." in page()


def test_an_ignored_column_is_not_shown_as_the_index_or_from_a_footer():
    table = people()[["name", "age", "calls"]]
    named = table.set_index("name", drop=False)
    model = make_pipeline(TablePreparer(ignore=["name"]), KMeans(3)).fit(named)
    assert "Secret" not in report(model, named).html
    Path("in.csv").write_text(table.to_csv(index=False) + "\nSecret 7: left in May\n")
    notes = " ".join(facts("fit", "in.csv", "--ignore", "name")["notes"])
    assert "skipped as a note" in notes and "Secret" not in notes
