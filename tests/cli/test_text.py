import html
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import densemeans
from densemeans import InputError, TablePreparer
from densemeans.tables.preparing import sentences
from tests.cli.running import EXAMPLES, facts, refusal, run

TICKETS = EXAMPLES / "tickets.csv"
TABLE = pd.read_csv(TICKETS)
SUBJECTS = [
    {"parcel", "delivery", "tracking"},
    {"login", "password", "reset"},
    {"refund", "charged"},
    {"size", "fit"},
]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def minilm():
    try:
        return sentences.find_model("all-MiniLM-L6-v2")[0]
    except InputError as error:
        pytest.skip(str(error))


def subjects_in(names):
    named = (set(re.findall(r"\w+", name)) for name in names)
    return [[at for at, own in enumerate(SUBJECTS) if own & words] for words in named]


def test_text_alone_is_clustered_named_saved_and_predicted():
    found = facts("fit", TICKETS, "-o", "labels.npy", "--save", "m.dm", "--report", "page.html")
    assert (found["columns"], found["metric"]) == (["message"], "cosine")
    assert {at for (at,) in subjects_in(found["names"])} == {0, 1, 2, 3}
    labels, page = np.load("labels.npy"), html.unescape(Path("page.html").read_text("utf-8"))
    for at, texts in enumerate(found["typical_texts"]):
        assert len(set(texts)) == 3 and set(texts) <= set(TABLE.message[labels == at])
        assert texts[0] in page and found["names"][at].startswith(found["words"][at][0])
    run("predict", "m.dm", TICKETS, "-o", "again.npy")
    assert (np.load("again.npy") == labels).all()
    Path("new.csv").write_text("id,message\n1,PASSWORD\n2,\n3,zebra\n")
    run("predict", "m.dm", "new.csv", "-o", "new.npy")
    first, *others = np.load("new.npy")
    assert subjects_in([found["names"][first]]) == [[1]] and others == [-1, -1]


def test_the_reports_python_lines_repeat_the_command():
    run("fit", TICKETS, "--text", "message", "-k", 4, "-o", "labels.npy", "--report", "page.html")
    lines = re.search(r'id="python">(.*?)</pre>', Path("page.html").read_text("utf-8"), re.S)
    exec(html.unescape(lines[1]), names := {})
    assert (names["labels"] == np.load("labels.npy")).all()


def test_text_beside_numbers_is_used_only_when_named():
    halves = TABLE.message.str.split(r"(?<=\w\.) (?!.*\. )", n=1, expand=True, regex=True)
    halves.set_axis(["a", "b"], axis=1).assign(n=np.arange(400) / 7).to_csv("t.csv", index=False)
    assert facts("fit", "t.csv", "-k", 4)["words"] is None
    found = facts("fit", "t.csv", "-k", 4, "--text", "a,b")
    assert (found["columns"], subjects_in(found["names"])) == (["a", "b"], [[0], [1], [2], [3]])
    assert "name it only once" in refusal("fit", "t.csv", "--text", "a", "--ignore", "a")
    assert "share a word" in refusal("fit", "t.csv", "--text", "n")
    assert "takes no text" in refusal("fit", "t.csv", "--text", "a", "--method", "dbik")


def test_the_result_depends_on_no_order_block_or_thread():
    import dask.dataframe as dd

    matrix = TablePreparer().fit_transform(TABLE)
    with threadpool_limits(1):
        assert (TablePreparer().fit_transform(TABLE[::-1])[::-1] == matrix).all()
    assert (TablePreparer().fit_blocks([TABLE[150:], TABLE[:150]]).transform(TABLE) == matrix).all()
    lazy = dd.from_pandas(TABLE, 3)
    assert (TablePreparer().fit_transform(lazy).compute(scheduler="sync") == matrix).all()
    TABLE[::-1].to_csv("back.csv", index=False)
    forth, back = (facts("fit", name, "-k", 4) for name in (TICKETS, "back.csv"))
    assert (forth["words"], forth["typical_texts"]) == (back["words"], back["typical_texts"])


def test_a_model_holds_no_text_no_number_and_no_word_of_one_row():
    secret = ["Zebedee lost parcel 4111222233334444", "Refund card 4111222233334444"]
    pd.DataFrame({"message": [*TABLE.message, *secret, secret[0]]}).to_csv("t.csv", index=False)
    run("fit", "t.csv", "-k", 4, "--save", "m.dm")
    saved = zipfile.ZipFile("m.dm").read("model.json").decode().lower()
    assert '"parcel"' in saved
    assert not any(part in saved for part in ("zebedee", "41112222", "my parcel"))


def test_markup_and_formulas_in_texts_stay_text_and_ignored_text_is_never_shown():
    marked = TABLE.assign(message="=f(<b>) \x1b[2J" + TABLE.message)
    marked.to_csv("t.csv", index=False)
    said = run("fit", "t.csv", "-k", 4, "-o", "out.csv", "--report", "page.html").stdout
    page = Path("page.html").read_text("utf-8")
    assert "=f(<b>" not in page and "=f(&lt;b&gt;" in page and "\x1b" not in said
    assert pd.read_csv("out.csv").message.str.startswith("'=").all()
    TABLE.assign(e=list(TablePreparer().fit_transform(TABLE))).to_parquet("e.parquet")
    assert subjects_in(facts("fit", "e.parquet", "-k", 4)["names"]) == [[0], [1], [2], [3]]
    said = run("fit", "e.parquet", "-k", 4, "--ignore", "message", "--report", "page.html").stdout
    assert "parcel" not in said + Path("page.html").read_text("utf-8")


def test_a_script_without_spaces_is_clustered():
    ends = ["请帮忙", "怎么办", "谢谢你", "很着急", "今天", "昨天", "为什么"]
    texts = [start + end for start in ("我的银行卡丢失了", "包裹还没有送到") for end in ends]
    pd.DataFrame({"t": texts}).to_parquet("t.parquet")
    run("fit", "t.parquet", "-k", 2, "-o", "labels.npy")
    assert sorted(np.load("labels.npy").reshape(2, 7).sum(axis=1)) == [0, 7]


def test_a_sentence_model_that_cannot_be_had_gets_one_message(monkeypatch):
    def unreachable(*args, **kwargs):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.snapshot_download", unreachable)
    assert "cannot fetch the sentence model a/b" in refusal("fit", TICKETS, "--embed", "a/b")
    assert "cannot find the folder ./own" in refusal("fit", TICKETS, "--embed", "./own")
    Path("own").mkdir()
    assert "lacks onnx/model.onnx" in refusal("fit", TICKETS, "--embed", "own")
    for name in "model.onnx", "tokenizer.json":
        Path("own", name).write_text("damaged")
    assert "cannot run own" in refusal("fit", TICKETS, "--embed", "own")
    monkeypatch.setattr(sentences, "find_spec", lambda name: None)
    assert "pip install 'densemeans[text]'" in refusal("fit", TICKETS, "--embed", "own")


def test_a_sentence_model_groups_by_meaning_from_the_hub_or_a_folder(minilm):
    TABLE[:120].to_csv("t.csv", index=False)
    found = facts("fit", "t.csv", "-k", 4, "--embed", "all-MiniLM-L6-v2", "--save", "m.dm")
    new = pd.DataFrame({"message": ["Package never showed up", None]})
    first, second = densemeans.load("m.dm").predict(new)
    assert subjects_in([found["names"][first]]) == [[0]] and second == -1
    folder = sentences._folder(minilm.name, minilm.revision)
    matrix = TablePreparer(embed=folder).fit_transform(TABLE[:30])
    assert all((minilm([text]) == matrix[at]).all() for at, text in enumerate(TABLE.message[:30]))
    with pytest.raises(InputError, match="has changed since the fit"):
        replace(minilm, checksum="0")(["text"])


def test_a_sentence_model_gives_the_published_vectors(minilm, data_dir):
    table = pd.read_parquet(data_dir / "text" / "banking77.parquet")[:20]
    np.testing.assert_allclose(minilm(table.text.tolist()), np.stack(table.embedding), atol=1e-3)
