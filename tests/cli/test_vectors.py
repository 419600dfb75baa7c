import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.pipeline import make_pipeline

import densemeans
from densemeans import KMeans, TablePreparer
from densemeans.workflows.fit import fit_table
from tests.cli.running import CUSTOMERS, facts, refusal, run
from tests.datasets import same_partition

RNG = np.random.default_rng(0)
GROUPS = np.repeat([0, 1, 2], [30, 20, 10])
# Lengths vary more than directions do, as only the cosine can see past.
X = (RNG.normal(size=(3, 40))[GROUPS] + 0.1 * RNG.normal(size=(60, 40))).astype(np.float32)
X *= RNG.uniform(0.1, 9, (60, 1)).astype(np.float32)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_lists(name, changed=(), **others):
    lists = [dict(changed).get(row, vector) for row, vector in enumerate(X.tolist())]
    if name.endswith(".csv"):
        texts = [None if cell is None else json.dumps(cell) for cell in lists]
        pd.DataFrame({"id": range(60), "e": texts, **others}).to_csv(name, index=False)
    else:
        pq.write_table(pa.table({"e": pa.array(lists, pa.list_(pa.float32())), **others}), name)
    return name


def save_words(name, stated=60):
    lines = (f"w{row} {' '.join(map(str, vector))} \n" for row, vector in enumerate(X))
    Path(name).write_text(f"{stated} 40\n{''.join(lines)}")
    return name


def test_every_way_to_store_vectors_gives_the_labels_of_the_raw_matrix():
    Path("shards").mkdir()
    for at, shard in enumerate(np.array_split(X, 12)):
        np.save(f"shards/part{at}.npy", shard)
    np.save("all.npy", np.asfortranarray(X, ">f4"))
    pd.DataFrame({"e": list(X)}).to_csv("printed.csv")
    expected = KMeans(3, metric="cosine").fit(X).labels_
    assert same_partition(expected, GROUPS)
    sources = save_lists("a.csv"), save_lists("a.parquet"), save_words("a.txt")
    for source in *sources, "printed.csv", "all.npy", "shards":
        assert facts("fit", source, "-k", 3, "-o", "labels.npy")["metric"] == "cosine"
        assert np.load("labels.npy").tolist() == expected.tolist(), source
    assert "part of the input" in refusal("fit", "shards", "-o", "shards/labels.npy")
    assert "also an input" in refusal("fit", "all.npy", "-o", "all.npy")


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_exported_centres_label_the_raw_vectors(metric):
    np.save("a.npy", X)
    run("fit", "a.npy", "-k", 5, "--metric", metric, "-o", "labels.npy", "--save", "m.dm")
    for name in "c.npy", "c.csv", "c.parquet":
        run("export", "m.dm", "-o", name)
    centers = np.load("c.npy")
    nearest = np.linalg.norm(X[:, None] - centers, axis=2).argmin(axis=1)
    assert centers.dtype == np.float32 and (nearest == np.load("labels.npy")).all()
    for name in "c.csv", "c.parquet":
        table = densemeans.read_table(name)
        assert (np.stack(table.vector) == centers).all() and table.cluster.tolist() == [*range(5)]


def test_other_columns_describe_the_clusters_and_do_not_move_them():
    save_lists("a.csv", shop=np.array(["north", "south", "east"])[GROUPS], price=[0, 900] * 30)
    found = facts("fit", "a.csv", "--report", "page.html")
    assert (found["columns"], found["sizes"]) == (["e"], [30, 20, 10])
    assert found["names"] == ["shop: north", "shop: south", "shop: east"]
    assert "price" in Path("page.html").read_text("utf-8")
    assert "Compared by cosine" in run("fit", "a.csv", "-k", 3).stdout
    assert facts("fit", "a.csv", "--ignore", "e", "-k", 2)["columns"] == ["shop", "price"]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_row_without_a_usable_vector_is_in_no_cluster(name):
    gaps = {0: None, 1: [], 2: [np.nan] * 40, 3: [None] + [1.0] * 39, 4: [0.0] * 40}
    run("fit", save_lists(name, gaps), "-k", 3, "-o", "out.csv", "--details", "--save", "m.dm")
    run("predict", "m.dm", name, "-o", "again.csv", "--details")
    out = pd.read_csv("out.csv")
    assert (out.cluster[:5] == -1).all() and same_partition(out.cluster[5:], GROUPS[5:])
    assert (out.second_cluster[:5] == -1).all() and out.distance[:5].isna().all()
    assert Path("again.csv").read_text() == Path("out.csv").read_text()
    assert facts("fit", name, "-k", 3, "--metric", "euclidean")["empty_rows"] == 4


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({0: [1.5, 2.5]}, "data row 1, column 'e' holds a vector of 2 numbers, where 40"),
        ({7: [np.inf] * 40}, "data row 8, column 'e' holds infinity"),
        ({row: [0.0] * 40 for row in range(60)}, "is all zeros"),
        ({row: [np.nan] * 40 for row in range(60)}, "has NaN"),
    ],
)
def test_bad_vectors_get_one_message(name, changed, message):
    assert message in refusal("fit", save_lists(name, changed))


def test_damaged_text_and_options_that_cannot_apply_are_refused():
    Path("bad.csv").write_text(Path(save_lists("a.csv")).read_text().replace('8,"[', '8,"[x', 1))
    assert "bad.csv, line 10, column 'e'" in refusal("fit", "bad.csv")
    assert "has 60 words, and its first line says 61" in refusal("fit", save_words("a.txt", 61))
    assert "drop --scale standard" in refusal("fit", "a.csv", "--scale", "standard")
    assert "takes no vectors" in refusal("fit", "a.csv", "--method", "dbik")
    assert "--columns" in refusal("fit", save_lists("two.parquet", f=X.tolist()))
    assert "adds columns to a table" in refusal("fit", "a.csv", "--details", "-o", "labels.npy")
    assert "dbscan has no centres" in refusal(
        "fit", "a.csv", "--method", "dbscan", "--details", "-o", "out.csv"
    )


def test_lists_of_ids_bands_and_arrays_of_measurements_are_not_vectors():
    tags = [list(range(row % 4)) for row in range(60)]
    bands = [f"[{10 * group}, {10 * group + 10}]" for group in GROUPS]
    pq.write_table(pa.table({"x": X[:, 0], "tags": tags, "band": bands}), "a.parquet")
    assert {"x", "band"} <= set(facts("fit", "a.parquet", "-k", 2)["columns"])
    np.save("units.npy", X * np.arange(1, 41) ** 2)
    assert len(facts("fit", "units.npy", "-k", 2)["columns"]) == 40
    np.save("a.npy", X)
    assert (
        len(facts("fit", "a.npy", "-k", 2, "--scale", "standard", "--save", "m.dm")["columns"])
        == 40
    )
    assert facts("predict", "m.dm", "a.npy", "-o", "labels.npy")["rows"] == 60


def test_a_model_takes_its_vectors_from_another_kind_of_file():
    run("fit", save_lists("a.parquet"), "-k", 3, "--save", "m.dm")
    np.save("one.npy", X[-1:].astype(np.float16))
    run("predict", "m.dm", "one.npy", "-o", "labels.npy")
    assert np.load("labels.npy").tolist() == [2]
    densemeans.save(bare := KMeans(3).fit(X), "bare.dm")
    run("predict", "bare.dm", save_lists("a.csv"), "-o", "labels.npy")
    assert (np.load("labels.npy") == bare.labels_).all()


def test_vectors_stay_in_single_precision_and_give_the_same_from_disk(monkeypatch):
    np.save("half.npy", X.astype(np.float16))
    monkeypatch.setattr("densemeans.tables.formats.npy.BLOCK_CELLS", 400)
    monkeypatch.setattr("densemeans.tables.cells.blocks.GATHERED_ROWS", 10)
    held = fit_table("half.npy", KMeans(3), choose_metric=True)
    assert held.matrix.dtype == held.findings().matrix.values.dtype == np.float32
    monkeypatch.setattr("densemeans.workflows.fit.spare_memory", lambda limit: 1000)
    spilled = fit_table("half.npy", KMeans(3), choose_metric=True)
    assert (spilled.place, spilled.rows.dtype) == ("disk", np.float32)
    held.write("held.csv", details=True)
    spilled.write("spilled.csv", details=True)
    assert Path("held.csv").read_text() == Path("spilled.csv").read_text()


def test_columns_of_lists_are_taken_from_pandas_polars_and_arrow():
    import polars as pl

    expected = KMeans(3).fit(X).labels_
    mixed = [X[0].astype(np.float64), *X[1:]]
    tables = [pd.DataFrame({"e": cells}) for cells in (list(X), X.tolist(), mixed)]
    for table in *tables, pl.DataFrame({"e": X}), pa.table({"e": list(X)}):
        assert (TablePreparer().fit_transform(table) == X).all()
        assert (KMeans(3).fit_predict(table["e"]) == expected).all()
    model = make_pipeline(TablePreparer(), KMeans(3)).fit(tables[0])
    assert "cluster 2" in densemeans.report(model, tables[0]).html


@pytest.mark.parametrize("method", ["kmeans", "gmm", "auto"])
def test_details_give_the_distance_and_the_second_choice(method):
    words = "--method", method, "-k", 4, "--details", "--save", "m.dm"
    said = run("fit", CUSTOMERS, "-o", "out.csv", *words).stdout
    assert "distance, second_cluster and second_distance" in said
    out, (preparer, model) = pd.read_csv("out.csv"), densemeans.load("m.dm")
    assert (out.second_cluster != out.cluster).all() and (out.second_cluster >= 0).all()
    rows = preparer.transform(densemeans.read_table(CUSTOMERS))
    if method == "gmm":
        shares = model.predict_proba(rows)
        assert (shares[out.index, out.second_cluster] == np.sort(shares)[:, -2]).all()
    else:
        assert (out.distance <= out.second_distance).all()
    if method != "auto":
        for cluster, distance in ("cluster", "distance"), ("second_cluster", "second_distance"):
            offsets = rows - model.cluster_centers_[out[cluster]]
            np.testing.assert_allclose(out[distance], np.linalg.norm(offsets, axis=1))


def test_export_gives_a_tables_units_and_refuses_what_it_cannot_write():
    table = pd.DataFrame({"price": [1, 2, 3, 101, 103], "shop": ["=A1()"] * 3 + ["b"] * 2})
    table.to_parquet("a.parquet")
    run("fit", "a.parquet", "-k", 2, "--save", "m.dm")
    assert "Escaped 1 cell" in run("export", "m.dm", "-o", "c.csv").stdout
    centers = pd.read_csv("c.csv")
    assert centers.shop.tolist() == ["'=A1()", "b"]
    np.testing.assert_allclose(centers.price, [2, 102], rtol=0.01)
    assert "'shop' holds categories" in refusal("export", "m.dm", "-o", "c.npy")
    assert "end its name in" in refusal("export", "m.dm", "-o", "c.txt")
    run("fit", "a.parquet", "--save", "auto.csv")
    assert "(AutoCluster) has no centres" in refusal("export", "auto.csv", "-o", "c.csv")
    assert "also an input" in refusal("export", "auto.csv", "-o", "auto.csv")
