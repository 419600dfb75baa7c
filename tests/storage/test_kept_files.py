"""Files that earlier releases wrote. Never write them again to make this pass."""

import json
import shutil

import pytest

import densemeans
from densemeans import load
from densemeans.fields import Each, Group, Keyed
from densemeans.workflows.stream import stream_table
from densemeans.workflows.stream.checkpoint import SAVED
from tests.storage.samples import ESTIMATORS, FOLDER, MODELS, assert_log_is_labelled, rows_for

KEPT = {*FOLDER.parent.glob("v[0-9]/*.dm"), *(FOLDER / f"{name}.dm" for name in MODELS)}


@pytest.mark.parametrize("path", sorted(KEPT), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_file_opens_and_predicts_as_it_did(path):
    assert path.exists(), "a new estimator needs a kept file: run python -m tests.storage.samples"
    expected = json.loads(path.with_suffix(".json").read_text())
    assert load(path).predict(rows_for(path.stem)).tolist() == expected


def test_a_kept_stream_resumes_after_its_checkpoint(tmp_path):
    folder, log = FOLDER.with_name("v2_stream"), FOLDER.with_name("v1_answers") / "log.csv"
    state = shutil.copy(folder / "state.dm", tmp_path)
    stream_table(log, tmp_path / "out.csv", state, label="kind")
    answers = FOLDER.with_name("v1_filled") / "stream-command.json"
    assert_log_is_labelled(tmp_path / "out.csv", answers)


def names_in(field):
    if isinstance(field, Group):
        return {*field.fields}.union(*map(names_in, field.fields.values()))
    return names_in(field.item) if isinstance(field, Each | Keyed) else set()


def test_every_saved_field_is_documented():
    page = (FOLDER.parents[2] / "docs" / "saved-models.md").read_text("utf-8")
    steps = [getattr(densemeans, name) for name in (*ESTIMATORS, "TablePreparer")]
    names = names_in(SAVED).union(*(names_in(Group(dict, **step._saved)) for step in steps))
    assert len(names) > 100 and {name for name in names if f"`{name}`" not in page} == set()
