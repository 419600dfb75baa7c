"""Models with a filler, ranks and units, as first saved. Never write these files again."""

from pathlib import Path

import numpy as np
import pytest

from densemeans import load, read_table

FOLDER = Path(__file__).parent / "v1_filled"
ANSWERS = dict(np.load(FOLDER / "answers.npz"))


@pytest.mark.parametrize("key", ANSWERS)
def test_they_answer_as_they_did(key):
    name, method = key.split(".")
    model = load(FOLDER / f"{name}.dm")
    answer = model[0].transform if method == "prepared" else getattr(model, method)
    # A filled value is rounded to steps, and one may fall the other way on another processor.
    np.testing.assert_allclose(answer(read_table(FOLDER / "rows.csv")), ANSWERS[key], atol=1e-4)
