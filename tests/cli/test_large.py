"""Tables that stay on disk or go to Dask's workers."""

import socket
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from densemeans import KMeans
from tests.cli.running import CUSTOMERS, facts, refusal, run, start, synthetic_table

TIGHT = "--memory", "1MB"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "orders.csv"
    synthetic_table(20_000).to_csv(path, index=False)
    return path


@pytest.fixture(autouse=True)
def small_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("densemeans.tables.formats.delimited.BLOCK_BYTES", 100_000)
    monkeypatch.setattr("densemeans.tables.formats.npy.BLOCK_CELLS", 9000)
    monkeypatch.setattr("densemeans.tables.cells.blocks.GATHERED_ROWS", 1)
    monkeypatch.setattr("densemeans.tables.preparing.transform._PIECE_CELLS", 20_000)
    monkeypatch.setattr("densemeans.workflows.fit._SAMPLE_ROWS", 1000)


def same(first, second):
    return Path(first).read_bytes() == Path(second).read_bytes()


@pytest.mark.parametrize("method", ["kmeans", "fcm"])
def test_a_table_on_disk_gives_the_output_that_it_gives_in_memory(table, method):
    words = "fit", table, "-k", 4, "--scale", "standard", "--method", method
    held = facts(*words, "-o", "held.csv")
    spilled = facts(*words, *TIGHT, "-o", "spilled.csv", "--save", "m.dm", "--report", "p.html")
    assert (held["fitted_in"], spilled["fitted_in"]) == ("memory", "disk")
    assert same("held.csv", "spilled.csv") and held["sizes"] == spilled["sizes"]
    run("predict", "m.dm", table, "-o", "predicted.csv")
    assert pd.read_csv("predicted.csv").cluster.equals(pd.read_csv("held.csv").cluster)
    assert "20,000" in Path("p.html").read_text()


def test_a_tiny_cluster_is_still_named_from_the_sample(table):
    found = facts("fit", table, "-k", 4, "--scale", "standard", *TIGHT)
    assert found["sizes"][3] == 5 and "high" in found["names"][3]


def test_the_text_is_parsed_once_for_the_fit(table, monkeypatch):
    from densemeans.tables.reading import Table

    passes, blocks = [], Table.blocks
    monkeypatch.setattr(Table, "blocks", lambda *args: passes.append(1) or blocks(*args))
    assert facts("fit", table, "-k", 3, *TIGHT, "--report", "p.html")["fitted_in"] == "disk"
    assert passes == [1]


def test_a_folder_of_parquet_and_an_array_stay_on_disk_too(table):
    frame = pd.read_csv(table)[["width", "mass"]]
    Path("parts").mkdir()
    for at in range(0, 20_000, 7000):
        frame[at : at + 7000].to_parquet(f"parts/{at:05}.parquet", index=False)
    np.save("rows.npy", np.ascontiguousarray(frame))
    np.save("columns.npy", np.asfortranarray(frame, ">f8"))
    sizes = facts("fit", table, "-k", 3, "--columns", "width,mass")["sizes"]
    for source in "parts", "rows.npy", "columns.npy":
        found = facts("fit", source, "-k", 3, *TIGHT, "-o", "out.parquet")
        assert (found["fitted_in"], found["sizes"]) == ("disk", sizes)


def test_a_bad_row_deep_in_the_file_is_named(table):
    lines = table.read_text().splitlines()
    lines[17_000] = "wide," + lines[17_000].partition(",")[2]
    Path("bad.csv").write_text("\n".join(lines))
    assert "bad.csv, line 17001, column 'width'" in refusal("fit", "bad.csv", *TIGHT, "-o", "o.csv")
    assert [path.name for path in Path().iterdir()] == ["bad.csv"]


@pytest.mark.parametrize("method", ["dbscan", "dlfcm", "dbik"])
def test_methods_that_need_all_rows_say_so(table, method):
    assert "needs all rows in memory" in refusal("fit", table, "--method", method, *TIGHT)
    assert "one machine" in refusal("fit", table, "--method", method, "--scheduler", "127.0.0.1:0")


def test_a_full_disk_is_named_and_leaves_nothing(table, tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))  # noqa: E731
    process = start("fit", table, *TIGHT, "-o", "out.csv", preexec_fn=limit)
    assert "set TMPDIR" in process.communicate()[1]
    assert process.returncode == 2 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", ["kmeans", "fcm"])
def test_workers_give_the_output_of_one_machine(table, client, method):
    words, remote = (
        ("fit", table, "-k", 3, "--method", method),
        ("--scheduler", client.scheduler.address),
    )
    run(*words, "-o", "local.csv")
    assert facts(*words, *remote, "-o", "remote.csv", "--save", "m.dm")["fitted_in"] == "workers"
    run("predict", "m.dm", table, *remote, "-o", "predicted.csv")
    for name in "remote.csv", "predicted.csv":
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("local.csv"), atol=1e-4)


def test_rows_that_die_with_a_worker_are_sent_again(table, client, monkeypatch):
    run("fit", table, "-k", 3, "-o", "local.csv")
    fit, calls = KMeans.fit, []

    def fit_after_a_death(self, X, *others, **named):
        if isinstance(X, np.ndarray):  # A resample, for the clusters' stability.
            return fit(self, X, *others, **named)
        calls.append(1)
        if len(calls) == 1:
            holders = [worker for worker, keys in client.has_what().items() if keys]
            client.restart_workers(holders[:1])
        return fit(self, X)

    monkeypatch.setattr(KMeans, "fit", fit_after_a_death)
    run("fit", table, "-k", 3, "-o", "remote.csv", "--scheduler", client.scheduler.address)
    assert same("local.csv", "remote.csv") and len(calls) == 2


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("densemeans.workflows.remote._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        message = refusal("fit", CUSTOMERS, "--scheduler", address)
    assert f"cannot reach a Dask scheduler at {address}" in message


def test_without_dask_the_install_command_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "densemeans[dask]" in refusal("fit", CUSTOMERS, "--scheduler", "127.0.0.1:0")
