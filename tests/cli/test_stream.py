import io
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from click.testing import CliRunner

from densemeans import DBIKMeans, load
from densemeans.cli.main import cli
from tests.estimators.test_incremental import calls

TABLE, LABELS = calls(6000)
TABLE = TABLE.round(3)
LINES = TABLE.assign(kind=LABELS).to_csv(index=False, lineterminator="\n").splitlines(True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls.csv").write_text("".join(LINES))
    return tmp_path


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, list(arguments))
    assert result.exit_code == status, (result.output, result.exception)
    return result


def start(*arguments):
    command = [sys.executable, "-c", "from densemeans.cli.main import main; main()", "stream"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*command, *arguments], text=True, **pipes)


def send(process, lines):
    process.stdin.write("".join(lines))
    process.stdin.flush()


def test_labels_rows_as_the_estimator_does_and_announces_what_is_new():
    result = run("stream", "calls.csv", "--label", "kind")
    written, expected = pd.read_csv(io.StringIO(result.stdout)), DBIKMeans().observe(TABLE, LABELS)
    assert written.cluster.tolist() == expected.cluster.tolist()
    assert written.predicted[32:].tolist() == expected.predicted[32:].tolist()
    assert written.anomaly[32:].tolist() == pytest.approx(expected.anomaly[32:].tolist(), abs=1e-4)
    assert result.stderr.count("New cluster") == 1 and "service ssh" in result.stderr


def test_malformed_rows_pass_through_and_formulas_stay_text(folder):
    odd = ["1,web\n", "soon,web,3,normal\n", "1,=1+1,3,normal\n"]
    (folder / "odd.csv").write_text("".join(LINES[:100] + odd + LINES[100:200]))
    result = run("stream", "odd.csv")
    rows = result.stdout.splitlines()
    assert rows[100:102] == ["1,web,,,,", "soon,web,3,normal,,"] and len(rows) == 203
    assert rows[102].startswith("1,'=1+1,3,normal,")
    assert "line 101: 2 cells" in result.stderr and "line 102, column 'seconds'" in result.stderr


def test_a_file_is_taken_up_where_it_was_left(folder):
    whole = run("stream", "calls.csv", "--label", "kind").stdout
    for end in 3000, 3000, None:
        (folder / "log.csv").write_text("".join(LINES[:end]))
        run("stream", "log.csv", "--label", "kind", "--state", "s.dm", "-o", "out.csv")
    assert (folder / "out.csv").read_text() == whole
    (folder / "next.csv").write_text("".join(LINES[:1] + LINES[7:17]))
    for name in "next.csv", "calls.csv", "next.csv":
        run("stream", name, "--label", "kind", "--state", "s.dm", "-o", "out.csv")
    assert load("s.dm")[-1].n_samples_seen_ == len(pd.read_csv("out.csv")) == 6010


def test_after_a_kill_no_row_is_lost_or_learnt_twice(folder):
    calls(200_000)[0].round(3).to_csv("long.csv", index=False)
    arguments = "long.csv", "--state", "s.dm", "-o", "out.csv", "--checkpoint", "0"
    with start(*arguments) as process:
        while not (folder / "s.dm").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert 0 < load("s.dm")[-1].n_samples_seen_ < 200_000
    with (folder / "out.csv").open("a") as torn:
        torn.write("1,web,3,0,0.1\n2,we")
    run("stream", *arguments)
    assert (folder / "out.csv").read_bytes() == run("stream", "long.csv").stdout_bytes


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_a_slow_pipe_is_answered_row_by_row_and_resumes_without_a_header():
    with start("-", "--state", "s.dm") as process:
        send(process, LINES[:2])
        assert process.stdout.readline().endswith("kind,cluster,anomaly\n")
        for number in range(2, 42):
            assert process.stdout.readline().startswith(LINES[number - 1].strip())
            send(process, [LINES[number]])
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert load("s.dm")[-1].n_samples_seen_ == 41
    with start("-", "--state", "s.dm") as process:
        rows = process.communicate("".join(LINES[42:50]))[0].splitlines()
    assert len(rows) == 9 and load("s.dm")[-1].n_samples_seen_ == 49


def test_a_closed_pipe_ends_it_quietly():
    with start("calls.csv") as process:
        process.stdout.close()
        assert process.wait() == 0 and "Error" not in process.stderr.read()


def test_continues_a_model_from_fit():
    run("fit", "calls.csv", "--method", "dbik", "--ignore", "kind", "--save", "m.dm")
    assert ",-1," not in run("stream", "calls.csv", "--state", "m.dm").stdout


def test_refusals_leave_the_files_as_they_were(folder):
    run("stream", "calls.csv", "--state", "s.dm")
    (folder / "other.csv").write_text("a,b\n1,2\n3,4\n")
    (folder / "empty.csv").write_text("")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for arguments, message in (
        (["other.csv", "--state", "s.dm"], "no column 'seconds'"),
        (["calls.csv", "--state", "s.dm", "-o", "other.csv"], "has other columns"),
        (["calls.csv", "--state", "s.dm", "--label", "kind"], "start a new state file"),
        (["calls.csv", "--state", "other.csv"], "not a densemeans model"),
        (["calls.csv", "-o", "calls.csv"], "also an input"),
        (["calls.csv", "-o", "out.xlsx"], ".csv or .tsv"),
        (["calls.csv", "--label", "knd", "-o", "other.csv"], "did you mean 'kind'"),
        (["empty.csv", "-o", "other.csv"], "is empty"),
        (["absent.csv"], "cannot read absent.csv"),
    ):
        assert message in run("stream", *arguments, status=2).stderr
    assert before == {path: path.read_bytes() for path in folder.iterdir()}
