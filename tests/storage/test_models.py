import dataclasses
import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from densemeans import InputError, KMeans, load, save
from densemeans.storage import archive as storage
from densemeans.storage.encoding import decode, encode
from densemeans.storage.models import dump_model
from tests.storage.samples import MODELS, fit, rows_for

X = rows_for("KMeans").to_numpy()


@pytest.fixture
def path(tmp_path):
    save(fit("prepared-KMeans"), tmp_path / "model.dm")
    return tmp_path / "model.dm"


def rewrite(path, change):
    """Let ``change(manifest, the estimator's fields, members)`` alter a saved pipeline."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    change(manifest, manifest["model"]["steps"][-1]["fields"], members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def with_centers(array):
    def change(manifest, state, members):
        np.save(buffer := io.BytesIO(), array)
        members[state["cluster_centers_"]["file"]] = buffer.getvalue()
        state["cluster_centers_"]["shape"] = array.shape

    return change


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_predicts_saves_and_refits_alike(name, tmp_path):
    model, rows = fit(name), rows_for(name)
    save(model, tmp_path / "first.dm")
    loaded = load(tmp_path / "first.dm")
    save(loaded, tmp_path / "second.dm")
    assert (tmp_path / "first.dm").read_bytes() == (tmp_path / "second.dm").read_bytes()
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))
    np.testing.assert_array_equal(clone(loaded).fit(rows).predict(rows), model.predict(rows))


def contents(value):
    """All that an object holds, apart from what it only keeps to save time."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {name: contents(getattr(value, name)) for name in names}
    if isinstance(value, BaseEstimator):
        return {name: contents(item) for name, item in vars(value).items()}
    return list(map(contents, value)) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("name", MODELS)
def test_every_attribute_is_stated_and_comes_back(name, tmp_path):
    save(model := fit(name), tmp_path / "model.dm")
    np.testing.assert_equal(contents(load(tmp_path / "model.dm")), contents(model))
    assert not any(step["attributes"] for step in dump_model(model)["steps"])


def test_what_a_user_has_set_on_a_model_is_kept(path):
    model = KMeans(2).set_output(transform="pandas").fit(X)
    model.meaning = {0: "low", 1: "high"}
    save(model, path)
    assert load(path).meaning == model.meaning
    assert list(load(path).transform(X)) == ["kmeans0", "kmeans1"]


LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.text(),
    st.floats(),
    st.floats().map(np.float64),
    st.floats(width=32).map(np.float32),
    st.integers(0, 255).map(np.uint8),
    st.lists(st.floats(), max_size=3).map(np.array),
    st.lists(st.text(), max_size=3).map(lambda texts: np.array(texts, dtype=object)),
)


@given(
    st.recursive(
        LEAVES,
        lambda inner: (
            st.lists(inner)
            | st.lists(inner).map(tuple)
            | st.dictionaries(st.text() | st.integers(), inner)
        ),
        max_leaves=10,
    )
)
def test_values_keep_their_types_and_digits(value):
    arrays = {}
    text = json.dumps(encode(value, arrays), allow_nan=False)
    assert repr(decode(json.loads(text), arrays.pop)) == repr(value)


def test_a_callable_seeding_and_a_generator_do_not_stop_saving(path):
    model = KMeans(
        2, init=lambda X, k, random_state: X[[0, 50]], random_state=np.random.RandomState(0)
    ).fit(X)
    save(model, path)
    loaded = load(path)
    assert loaded.random_state is None
    np.testing.assert_array_equal(loaded.init, model.initial_centers_)
    np.testing.assert_array_equal(loaded.predict(X), model.labels_)


def test_a_refused_model_leaves_the_earlier_file_whole(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(InputError, match="call fit first"):
        save(KMeans(2), path)
    with pytest.raises(InputError, match="StandardScaler"):
        save(make_pipeline(StandardScaler(), KMeans(2)).fit(X), path)
    monkeypatch.setattr(storage, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        save(KMeans(2).fit(X), path)
    with pytest.raises(InputError, match="over the limit"):
        load(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_file_cut_anywhere_is_called_truncated(path):
    whole = path.read_bytes()
    for length in range(2, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            load(path)


def test_a_changed_centre_is_noticed(path):
    centers = load(path)[-1].cluster_centers_
    path.write_bytes(path.read_bytes().replace(centers.tobytes(), (centers + 1).tobytes()))
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_foreign_and_absent_files_are_named_so(path):
    np.savez(other_zip := io.BytesIO(), X=X)
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(KMeans()), other_zip.getvalue()):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a densemeans model"):
            load(path)
    with pytest.raises(InputError, match="check the path"):
        load(path.with_name("absent.dm"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda manifest, *_: manifest.update(version=3), "version 3.*upgrade"),
        (lambda manifest, *_: manifest.update(version="one"), "damaged"),
        (lambda manifest, *_: manifest.update(model=[1, 2]), "damaged"),
        (
            lambda manifest, *_: manifest["model"]["steps"][0].update({"class": "dict"}),
            "does not know",
        ),
        (lambda _, state, __: state.pop("cluster_centers_"), "cluster_centers_"),
        (lambda _, state, __: state.update(predict=1), "not part of"),
        (lambda _, state, __: state.update(n_features_in_=1), "number of features"),
        (lambda _, state, members: members.clear(), "damaged"),
        (with_centers(np.zeros((3, 1))), "cluster_centers_"),
        (with_centers(np.full((3, 5), np.nan)), "cluster_centers_"),
        (with_centers(np.array([{}], dtype=object)), "pickle"),
    ],
)
def test_content_of_the_wrong_shape_is_refused(path, change, words):
    rewrite(path, change)
    with pytest.raises(InputError, match=words):
        load(path)
