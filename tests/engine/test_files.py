import os

import numpy as np
import pytest

from densemeans import FCM, KPCM, InputError, KMeans
from densemeans.engine.files import FileRows
from densemeans.engine.memory import container_limit, parse_size, spare_memory
from densemeans.engine.rows import block_bounds


def blobs(n_rows=30_000, dtype=np.float64):
    rng = np.random.default_rng(0)
    centers = rng.uniform(-10, 10, (6, 3))
    return (centers[rng.integers(6, size=n_rows)] + rng.normal(size=(n_rows, 3))).astype(dtype)


def on_disk(X, n_jobs=None):
    return FileRows(np.split(X, [0, 1, 777, 777, len(X) // 2]), n_jobs)


def note_bounds(block, state):
    state["number"] = block.start + np.arange(len(block.values))
    return [(block.start, block.start + len(block.values))]


def double(block, state):
    state["number"] *= 2
    state["passing"] = np.zeros((len(block.values), 2))


def drop(block, state):
    del state["passing"]


def test_blocks_and_state_do_not_depend_on_how_rows_arrived():
    rows = on_disk(blobs())
    bounds = rows.fold(note_bounds, combine=list.__add__)
    assert bounds == block_bounds(30_000, 3) and len(bounds) > 1
    before = rows.collect("number")
    rows.fold(double)
    assert np.array_equal(before, np.arange(30_000))
    assert np.array_equal(rows.collect("number")[100:200], 2 * np.arange(100, 200))
    with pytest.raises(KeyError):
        rows.fresh().collect("number")


def test_state_on_disk_does_not_grow_with_the_passes():
    rows, sizes = on_disk(blobs()), set()
    rows.fold(note_bounds)
    for _ in range(3):
        rows.fold(double)
        rows.fold(drop)
        sizes.add(rows._states._scratch.size)
    assert sizes == {30_000 * 24}


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    "model",
    [
        KMeans(6),
        KMeans("auto"),
        KMeans(4, metric="cosine"),
        KMeans(6, init="k-means++", random_state=0),
    ],
    ids=repr,
)
def test_kmeans_finds_the_partition_that_it_finds_in_memory(model, n_jobs):
    X = blobs()
    labels, centers = model.fit(X).labels_, model.cluster_centers_
    model.fit(on_disk(X, n_jobs))
    assert np.array_equal(model.labels_, labels)
    assert np.allclose(model.cluster_centers_, centers, rtol=1e-12)


@pytest.mark.parametrize(("kind", "name"), [(FCM, "memberships_"), (KPCM, "typicalities_")])
def test_fuzzy_methods_give_the_degrees_that_they_give_in_memory(kind, name):
    X = blobs()
    assert np.array_equal(getattr(kind(4).fit(on_disk(X)), name), getattr(kind(4).fit(X), name))


def test_float32_stays_float32_and_whole_numbers_become_floats():
    assert on_disk(blobs(2000, np.float32)).dtype == np.float32
    assert on_disk(blobs(2000, np.int8)).dtype == np.float64


@pytest.mark.parametrize("parts", [[], [np.empty((0, 2))], [np.ones((2, 2)), np.ones((2, 3))]])
def test_no_rows_or_ragged_blocks_are_refused(parts):
    with pytest.raises(InputError, match="block"):
        FileRows(parts)


def test_temporary_data_have_no_name(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    rows = on_disk(blobs(2000))
    assert rows.n_rows == 2000
    assert os.name == "nt" or not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "700", "memory.max": "900"}, 700),
        ("0::/elsewhere", {"memory.max": "900\n"}, 900),
        ("3:cpu:/x\n4:memory:/x", {"memory/x/memory.limit_in_bytes": "500"}, 500),
        ("0::/", {"memory.max": "max"}, np.inf),
    ],
)
def test_the_tightest_control_group_sets_the_limit(tmp_path, membership, files, limit):
    for name, text in {**files, "cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert container_limit(tmp_path / "cgroup", tmp_path) == limit


def test_spare_memory_heeds_the_container_and_a_stated_limit(monkeypatch):
    assert 0 < spare_memory(2**20) < 2**20 < spare_memory()
    monkeypatch.setattr("densemeans.engine.memory.container_limit", lambda: 2**20)
    assert spare_memory(2**40) < 2**20


@pytest.mark.parametrize("text", ["2", "GB", "0GB", "-1GB", "two GB", "1,5GB"])
def test_a_size_needs_a_number_and_a_unit(text):
    with pytest.raises(InputError, match="4GB"):
        parse_size(text)
