"""Files that earlier releases wrote. Never write them again to make this pass."""

import json

import pytest

from densemeans import load
from tests.storage.samples import FOLDER, MODELS, rows_for


@pytest.mark.parametrize("name", sorted({*MODELS, *(path.stem for path in FOLDER.glob("*.dm"))}))
def test_a_kept_file_opens_and_predicts_as_it_did(name):
    path = FOLDER / f"{name}.dm"
    assert path.exists(), "a new estimator needs a kept file: run python -m tests.storage.samples"
    expected = json.loads(path.with_suffix(".json").read_text())
    assert load(path).predict(rows_for(name)).tolist() == expected
