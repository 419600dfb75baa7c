"""Sample models. `python -m tests.storage.samples` adds any that v2/ lacks, and replaces none."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import densemeans
from densemeans.estimators.methods import METHODS

FOLDER = Path(__file__).parent / "v2"
_METHODS = {method.class_name: method for method in METHODS.values()}
ESTIMATORS = sorted(_METHODS)
MODELS = [*ESTIMATORS, *(f"prepared-{name}" for name in ESTIMATORS), "auto-KMeans"]


def sample_table():
    """Three synthetic groups. Nothing is random, so that no release of NumPy changes them."""
    row = np.arange(90)
    group = np.repeat([0, 1, 2], [40, 30, 20])
    return pd.DataFrame(
        {
            "id": row,
            "x": np.array([0, 10, 0])[group] + (row * 7 % 11) / 10,
            "y": np.array([0, 0, 10])[group] + (row * 5 % 13) / 10,
            "kind": np.array(["plain", "größer", "大"])[group],
        }
    )


def rows_for(name):
    mixed = name.startswith("prepared-") or _METHODS[_class(name).__name__].is_mixed
    table = sample_table()
    return table if name.startswith("prepared-") else table[["x", "y", "kind"][: 2 + mixed]]


def fit(name):
    model = _class(name)()
    if (method := _METHODS[type(model).__name__]).heeds("n_clusters"):
        model = method.build(n_clusters="auto" if name.startswith("auto-") else 3)
    if name.startswith("prepared-"):
        model = make_pipeline(densemeans.TablePreparer(), model)
    return model.fit(rows_for(name))


def assert_log_is_labelled(output, answers):
    """As the command once labelled it, except that the late cluster, 3, may be found sooner."""
    labelled, expected = pd.read_csv(output), json.loads(answers.read_text())
    sooner = (labelled.kind == "d") & (labelled.cluster == 3)
    assert len(labelled) == len(expected) and ((labelled.cluster == expected) | sooner).all()


def have_same_scales(name, count):
    """Which of the log's last rows a kept stream scores as 0.2.0 did.

    DBIK-means now also regroups, and so rescales, after 45 and 90 rows of its sample of 100.
    """
    rows = np.arange(900 - count, 900)
    return ~((rows >= 45) & (rows < 64) | (rows >= 90) & (rows < 100)) | ("DBIK" not in name)


def _class(name):
    return getattr(densemeans, name.rpartition("-")[2])


def write(name, folder):
    model = fit(name)
    densemeans.save(model, folder / f"{name}.dm")
    (folder / f"{name}.json").write_text(json.dumps(model.predict(rows_for(name)).tolist()) + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in MODELS:
        if not (FOLDER / f"{name}.dm").exists():
            write(name, FOLDER)
            print("wrote", name)
