"""Every answer of models that 0.2.0 saved, on synthetic rows. Never write these files again."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from densemeans import load, read_table, save
from tests.cli.running import run
from tests.datasets import same_partition
from tests.storage import samples

FOLDER = Path(__file__).parent / "v1_answers"
ANSWERS = dict(np.load(FOLDER / "answers.npz"))
MODELS = sorted({key.partition(".")[0] for key in ANSWERS})


def opened(name, tmp_path, again):
    """The old file's model or, ``again``, that model as this version saves it."""
    path = (
        FOLDER if name.startswith(("messy", "stream")) else FOLDER.with_name("v1")
    ) / f"{name}.dm"
    if again:
        save(load(path), path := tmp_path / "again.dm")
    return load(path)


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize("name", [name for name in MODELS if not name.startswith("stream")])
def test_memberships_scores_distances_and_preparation_are_as_they_were(name, again, tmp_path):
    model = opened(name, tmp_path, again)
    if name.startswith("messy"):
        rows = read_table(FOLDER / "messy.csv")
    else:
        rows = samples.rows_for(name).iloc[::6]
        rows = rows.assign(x=rows.x + 1.25, y=rows.y * 0.75)
    for key in (key for key in ANSWERS if key.startswith(f"{name}.")):
        method = key.partition(".")[2]
        answer = model[0].transform if method == "prepared" else getattr(model, method)
        rtol = 1e-6 if method == "score_samples" else 1e-11  # Scores come from float32.
        np.testing.assert_allclose(answer(rows), ANSWERS[key], rtol, 1e-300, err_msg=key)


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("messy")])
def test_the_command_predicts_as_it_did(name, tmp_path):
    run("predict", FOLDER / f"{name}.dm", FOLDER / "messy.csv", "-o", tmp_path / "out.csv")
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    assert pd.read_csv(tmp_path / "out.csv").cluster.tolist() == expected


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("stream")])
def test_a_stream_goes_on_as_it_would_have(name, again, tmp_path):
    model = opened(name, tmp_path, again)
    rest = pd.read_csv(FOLDER / "log.csv")[model.n_samples_seen_ :]
    verdicts = model.observe(rest[["x", "y", "kind"]], rest.kind)
    labels = ANSWERS[f"{name}.cluster"]
    if name in ("stream-IKMeans-20", "stream-IKMeans-50"):  # Its first ids are now used again.
        verdicts, labels = verdicts[-700:], labels[-700:]
        assert same_partition(verdicts.cluster, labels)
    else:
        np.testing.assert_array_equal(verdicts.cluster, labels)
    same = samples.have_same_scales(name, len(labels))
    expected = ANSWERS[f"{name}.anomaly"][-len(labels) :]
    np.testing.assert_allclose(verdicts.anomaly[same], expected[same], 1e-5)


def test_the_command_resumes_its_state_and_drops_what_it_should_not_hold(tmp_path):
    state = shutil.copy(FOLDER / "stream-command.dm", tmp_path)
    assert b"example.org" in zipfile.Path(state, "model.json").read_bytes()
    run("stream", FOLDER / "log.csv", "--state", state, "-o", tmp_path / "out.csv")
    samples.assert_log_is_labelled(tmp_path / "out.csv", FOLDER / "stream-command.json")
    assert b"example.org" not in zipfile.Path(state, "model.json").read_bytes()
