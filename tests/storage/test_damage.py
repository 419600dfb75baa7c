"""Models damaged inside a sound zip. A longer run: DENSEMEANS_FUZZ=100000 pytest THIS_FILE."""

import io
import json
import os
import random
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from densemeans import DBIKMeans, IKMeans, InputError, load, save
from tests.storage.samples import ESTIMATORS, fit, rows_for

CASES = int(os.environ.get("DENSEMEANS_FUZZ", "60"))
DROP = object()
WRONG_TYPES = [DROP, "text", [[]], {"type": "float", "value": "nan"}]
WRONG_NUMBERS = [None, -1, 0, 2**40, 0.5]
RESHAPED = [
    lambda a: a[:-1],
    lambda a: a[:0],
    lambda a: a[..., :-1],
    lambda a: a[..., None],
    lambda a: np.concatenate([a, a], axis=-1),
    lambda a: np.zeros((), a.dtype),
    lambda a: a.astype("U8"),
    lambda a: a.astype(np.float16),
    np.asfortranarray,
]
REFILLED = [
    lambda a: a + 10**6,
    lambda a: a * 0 - 7,
    lambda a: a * 0,
    lambda a: a * np.nan,
    lambda a: a[::-1],
]


def places(node, path=()):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if key not in ("type", "class", "file", "shape"):
            yield (*path, key), child
            if isinstance(child, dict | list):
                yield from places(child, (*path, key))


def damages(tree):
    """Each place and change, and whether the change leaves no other valid model."""
    for path, node in places(tree):
        yield from ((path, value, not isinstance(node, str)) for value in WRONG_TYPES[1:])
        yield path, DROP, isinstance(path[-1], str)
        yield from ((path, value, False) for value in WRONG_NUMBERS)
        if isinstance(node, dict) and node.get("type") == "array":
            yield from ((path, change, True) for change in RESHAPED)
            yield from ((path, change, False) for change in REFILLED)


def write_damaged(members, path, change, file):
    manifest = json.loads(members["model.json"])
    parent, members = manifest["model"], dict(members)
    for key in path[:-1]:
        parent = parent[key]
    if change is DROP:
        del parent[path[-1]]
    elif callable(change):
        node = parent[path[-1]]
        with np.errstate(all="ignore"):
            array = change(np.load(io.BytesIO(members[node["file"]])))
        np.save(buffer := io.BytesIO(), array)
        members[node["file"]], node["shape"] = buffer.getvalue(), array.shape
    else:
        parent[path[-1]] = change
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def model_and_rows(name):
    rows = rows_for(name.replace("streamed-", ""))
    rows = pd.concat([rows, rows.assign(x=rows.x + 0.01)])
    if not name.startswith("streamed-"):
        return fit(name), rows
    model = {"DBIKMeans": DBIKMeans, "IKMeans": IKMeans}[name.partition("-")[2]](sample_size=64)
    model.fit(rows, rows.kind)
    return model.partial_fit(rows[:3].assign(x=[50.0, 90, 200]), rows.kind[:3]), rows


def use(model, rows):
    labels = model.predict(rows)
    if hasattr(model, "observe"):
        model.describe()
        model.score_samples(rows)
        model.observe(rows[::4], rows.kind[::4])
    return labels


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "name", [*ESTIMATORS, "prepared-KMeans", "streamed-DBIKMeans", "streamed-IKMeans"]
)
def test_a_damaged_model_is_refused_or_still_right(name, tmp_path):
    model, rows = model_and_rows(name)
    save(model, file := tmp_path / "model.dm")
    expected = use(load(file), rows)
    with zipfile.ZipFile(file) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    cases = list(damages(json.loads(members["model.json"])["model"]))
    faults, refused = [], 0
    for path, change, telling in random.Random(0).sample(cases, min(CASES, len(cases))):
        write_damaged(members, path, change, file)
        try:
            labels = use(load(file), rows)
        except InputError:
            refused += 1
        except Exception as error:
            # Another name, or no preparer, makes a sound model of other columns than these.
            if not re.match("The feature names should match|X has 4 features", str(error)):
                faults.append((path, change, repr(error)[:200]))
        else:
            if labels.shape != expected.shape or (telling and (labels != expected).any()):
                faults.append((path, change, "other labels"))
    assert not faults, "\n".join(map(str, faults))
    assert refused
