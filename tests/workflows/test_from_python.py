import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from densemeans import FCM, InputError, KMeans, TablePreparer, read_table
from densemeans.workflows.fit import fit_table
from densemeans.workflows.predict import predict_table
from densemeans.workflows.stream import events, stream_table
from tests.cli.running import CUSTOMERS, refusal, run


def test_fit_and_predict_write_what_the_commands_write(tmp_path):
    run("fit", CUSTOMERS, "--method", "fcm", "-k", 3, "--ignore", "age", "-o", tmp_path / "a.csv")
    fit = fit_table(CUSTOMERS, FCM(3), TablePreparer(ignore=["age"]))
    fit.write(tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert predict_table(fit.model(), CUSTOMERS, tmp_path / "c.csv").sizes == fit.sizes


def test_no_workflow_writes_over_its_input(tmp_path):
    table = shutil.copy(CUSTOMERS, tmp_path)
    fit = fit_table(table, KMeans(2))
    for call in (
        lambda: fit.write(table),
        lambda: predict_table(fit.model(), table, table),
        lambda: stream_table(table, table),
    ):
        with pytest.raises(InputError, match="input"):
            call()
    assert (tmp_path / CUSTOMERS.name).read_bytes() == CUSTOMERS.read_bytes()


def test_a_stream_runs_in_any_thread_tells_its_events_and_prints_nothing(tmp_path, capsys):
    log, out, state, seen = tmp_path / "log.csv", tmp_path / "out.csv", tmp_path / "s.dm", []
    log.write_text("x,y\n" + "".join(f"{n % 7}.5,{n % 11}.5\n" for n in range(100)))
    stream_table(log, out, state, on_event=seen.append)
    with log.open("a") as file:
        file.write("1.5,2.5,3\n2.5,1.5\n")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(stream_table, log, out, state, on_event=seen.append).result()
    assert seen[:2] == [events.ColumnsChosen(["x", "y"], {}), events.Resumed(str(log), 101)]
    assert [type(event) for event in seen[2:]] == [events.MalformedRows]
    assert (result.n_seen, result.malformed, len(pd.read_csv(out))) == (101, 1, 102)
    assert capsys.readouterr() == ("", "")


def test_an_error_names_the_argument_in_python_and_the_flag_in_the_command():
    with pytest.raises(InputError, match=r"^sep must be one character"):
        read_table(CUSTOMERS, sep="ab")
    assert "--sep must be one character" in refusal("fit", CUSTOMERS, "--sep", "ab")
    with pytest.raises(InputError, match="n_clusters=999"):
        fit_table(CUSTOMERS, KMeans(999))
    assert "(-k 999," in refusal("fit", CUSTOMERS, "-k", 999)
