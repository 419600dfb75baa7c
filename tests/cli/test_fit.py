import json
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import densemeans
from densemeans import KMeans, TablePreparer, read_table
from densemeans.estimators.methods import METHODS
from tests.cli.running import CUSTOMERS, facts, refusal, run


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_output_is_the_input_as_written_plus_the_library_s_labels(tmp_path):
    found = facts("fit", CUSTOMERS, "--method", "kmeans", "-o", "out.csv")
    model = make_pipeline(TablePreparer(), KMeans("auto")).fit(read_table(CUSTOMERS))
    added = ["cluster", *model[1].labels_]
    lines = [f"{a},{b}" for a, b in zip(CUSTOMERS.read_text().splitlines(), added, strict=True)]
    assert (tmp_path / "out.csv").read_text().splitlines() == lines
    assert (found["rows"], found["n_clusters"]) == (600, 4)
    assert found["sizes"] == np.bincount(model[1].labels_).tolist()
    assert (found["columns"], found["inertia"]) == (model[0].columns_, model[1].inertia_)


def test_the_summary_gives_the_verdict_the_names_and_what_was_left_out():
    text, found = run("fit", CUSTOMERS).stdout, facts("fit", CUSTOMERS)
    assert text.startswith("4 clear")
    assert all(name in text for name in found["names"])
    assert "customer_id: an identifier" in text and "filled from the other columns" in text


def test_with_the_table_on_standard_output_the_summary_goes_to_standard_error():
    result = run("fit", "-", "-k", 2, "-o", "-", "--json", stdin=CUSTOMERS.read_bytes())
    assert len(result.stdout.splitlines()) == 601
    assert json.loads(result.stderr)["n_clusters"] == 2


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_reports_and_predicts_its_own_labels(method, tmp_path):
    outputs = "-o", "fitted.csv", "--save", "model.dm", "--report", "page.html"
    found = facts("fit", CUSTOMERS, "--method", method, *outputs)
    run("predict", "model.dm", CUSTOMERS, "-o", "predicted.csv")
    fitted, predicted = pd.read_csv("fitted.csv"), pd.read_csv("predicted.csv")
    pd.testing.assert_frame_equal(fitted, predicted, atol=1e-3)
    assert found["n_clusters"] > 1 and "customer_id" not in found["columns"]
    assert sum(found["sizes"]) + found["noise"] == 600
    assert fitted.shape[1] == 10 + found["n_clusters"] * bool(METHODS[method].soft_labels)
    assert found["names"][0] in (tmp_path / "page.html").read_text()


def test_methods_of_mixed_tables_do_not_take_a_missing_code_for_a_value():
    table = pd.read_csv(CUSTOMERS)
    table.fillna({"income": -999}).to_csv("coded.csv", index=False)
    run("fit", "coded.csv", "--method", "ikmeans", "-k", 4, "-o", "a.csv", "--save", "model.dm")
    run("predict", "model.dm", "coded.csv", "-o", "b.csv")
    run("fit", CUSTOMERS, "--method", "ikmeans", "-k", 4, "-o", "c.csv")
    a, b, c = (pd.read_csv(f"{name}.csv").cluster.tolist() for name in "abc")
    assert a == b == c


def test_a_random_seeding_repeats_unless_the_seed_changes():
    words = "fit", CUSTOMERS, "-k", 20, "--init", "k-means++"
    assert facts(*words) == facts(*words, "--seed", 0) != facts(*words, "--seed", 1)


def test_the_report_s_command_repeats_the_result(tmp_path):
    import html
    import re

    pd.read_csv(CUSTOMERS).rename(columns={"age": "age, years"}).to_csv("my file.csv", index=False)
    found = facts("fit", "my file.csv", "--columns", '"age, years", Income', "--report", "p.html")
    assert found["columns"] == ["age, years", "income"]
    command = re.search("densemeans fit [^<]*", (tmp_path / "p.html").read_text())[0]
    assert facts(*shlex.split(html.unescape(command))[1:]) == found


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-k", 601], "600 rows"),
        (["-k", "few"], "or auto"),
        (["--ignore", "incom"], "did you mean 'income'"),
        (["--eps", 1], "--eps does not apply to --method auto"),
        (["--method", "dbscan", "-k", 3], "-k does not apply"),
        (["--method", "dbik", "--scale", "none"], "--scale does not apply"),
        (["--memory", "lots"], "not a size"),
        (["absent.csv"], "absent.csv"),
        (["-o", CUSTOMERS], "also an input"),
        (["-o", "out.docx"], ".parquet"),
        (["--report", "nowhere/page.html"], "does not exist"),
        (["--report", "model.dm"], "two outputs"),
        (["--report", "-"], "standard output"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_outputs_whole(words, message, tmp_path):
    (tmp_path / "model.dm").write_text("earlier")
    assert message in refusal("fit", CUSTOMERS, "--save", "model.dm", *words)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.dm": "earlier"}


def test_a_table_too_long_for_a_sheet_is_refused_before_the_fit(monkeypatch):
    monkeypatch.setattr("densemeans.tables.writing.XLSX_ROWS", 599)
    monkeypatch.delattr(KMeans, "fit")
    assert "write .csv" in refusal("fit", CUSTOMERS, "-o", "out.xlsx")


def test_warnings_escapes_and_odd_names_are_told_plainly(tmp_path):
    (tmp_path / "odd.csv").write_text("size\u202e[2J,cluster\n" + "1,=1+1\n5,b\n" * 4, "utf-8")
    result = run("fit", "odd.csv", "-k", 3, "-o", "out.csv")
    assert result.stderr == "Warning: There are only 2 distinct rows, so 2 clusters, not 3.\n"
    assert "Escaped 4 cells" in result.stdout and "cluster_2" in result.stdout
    assert "size [2J" in result.stdout


@pytest.mark.parametrize(("k", "least"), [("auto", 0.6), (3, 0.7)])
def test_penguins_fall_into_their_species(data_dir, k, least):
    run("fit", data_dir / "mixed/penguins.csv", "--ignore", "class", "-k", k, "-o", "out.csv")
    table = pd.read_csv("out.csv")
    assert adjusted_rand_score(table["class"], table.cluster) >= least


def test_tables_as_their_owners_saved_them_cluster_with_no_option(data_dir):
    rows = [facts("fit", path)["rows"] for path in sorted((data_dir / "wild").iterdir())]
    assert rows == [264, 248, 9357, 77, 25, 31, 226, 50, 645, 210]


@pytest.mark.parametrize(
    ("words", "method"),
    [
        ([], "auto"),
        (["-k", "auto"], "auto"),
        (["-k", "3-8"], "auto"),
        (["--metric", "cosine"], "auto"),
        (["-k", 3], "kmeans"),
        (["--search", "off"], "kmeans"),
        (["--init", "oicm"], "kmeans"),
    ],
)
def test_the_default_method_is_auto_unless_k_means_is_asked_for(words, method):
    assert facts("fit", CUSTOMERS, *words)["method"] == method


def test_the_default_gives_the_estimators_answer_and_its_evidence(tmp_path):
    found = facts("fit", CUSTOMERS, "-k", "2-6", "-o", "out.csv", "--report", "page.html")
    table = read_table(CUSTOMERS)
    pipeline = make_pipeline(TablePreparer(), densemeans.AutoCluster((2, 6))).fit(table)
    model = pipeline[1]
    assert pd.read_csv("out.csv").cluster.tolist() == model.labels_.tolist()
    assert (found["structure"], found["stability"]) == ("clear", model.stability_.tolist())
    assert f"<h1>{found['verdict']}</h1>" in densemeans.report(pipeline, table).html
    assert " -k 2-6" in (tmp_path / "page.html").read_text("utf-8")
    assert "a range starts with its least" in refusal("fit", CUSTOMERS, "-k", "8-3")


@pytest.mark.parametrize("words", [["-k", 2], ["-k", 20], ["--method", "fcm", "-k", 12]])
def test_slices_of_two_rings_are_never_clear(words):
    np.save("rings.npy", make_circles(1500, noise=0.03, factor=0.5, random_state=0)[0])
    assert facts("fit", "rings.npy", *words)["structure"] == "none"
    assert facts("fit", "rings.npy")["verdict"] == "2 clear, well-separated groups."
