"""Models with a filler, ranks and units, and streams. Never write these files again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from densemeans import load, read_table
from tests.cli.running import run
from tests.storage import samples

FOLDER = Path(__file__).parent / "v1_filled"
ANSWERS = dict(np.load(FOLDER / "answers.npz"))
STREAMS = dict(np.load(FOLDER / "streams.npz"))
LOG = FOLDER.parent / "v1_answers" / "log.csv"


@pytest.mark.parametrize("key", ANSWERS)
def test_they_answer_as_they_did(key):
    name, method = key.split(".")
    model = load(FOLDER / f"{name}.dm")
    answer = model[0].transform if method == "prepared" else getattr(model, method)
    # A filled value is rounded to steps, and one may fall the other way on another processor.
    np.testing.assert_allclose(answer(read_table(FOLDER / "rows.csv")), ANSWERS[key], atol=1e-4)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_with_gaps_goes_on_as_it_would_have(name):
    model, log = load(FOLDER / f"{name}.dm"), pd.read_csv(LOG)
    rest = log.assign(y=log.y.mask(log.index % 9 == 4))[model.n_samples_seen_ :]
    verdicts = model.observe(rest[["x", "y", "kind"]], rest.kind)
    same = samples.have_same_scales(name, len(rest))
    np.testing.assert_array_equal(verdicts.cluster, STREAMS[name][:, 0])
    np.testing.assert_allclose(verdicts.anomaly[same], STREAMS[name][same, 1], 1e-5)


def test_the_command_resumes_after_the_lines_that_it_has_marked(tmp_path):
    state = shutil.copy(FOLDER / "stream-command.dm", tmp_path)
    run("stream", LOG, "--state", state, "--label", "kind", "-o", tmp_path / "out.csv")
    samples.assert_log_is_labelled(tmp_path / "out.csv", FOLDER / "stream-command.json")
