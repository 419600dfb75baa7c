"""A stream takes each row once and whole, and keeps nothing that it was told to ignore."""

import gzip
import os
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from densemeans import load
from tests.cli.running import refusal, run, start

ROWS = np.random.default_rng(0).normal(size=(900, 2)) + 9 * (np.arange(900) % 2)[:, None]
HEADER = "id,who,x,y\n"
LINES = [f"{n},zoë{n}@example.org,{x:.4f},{y:.4f}\n" for n, (x, y) in enumerate(ROWS)]
KEPT = "--state", "s.dm", "-o", "out.csv", "--ignore", "who"
posix_only = pytest.mark.skipif(os.name != "posix", reason="it renames open files")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write(name, start, stop, mode="w"):
    with Path(name).open(mode, encoding="utf-8", newline="") as file:
        file.write(HEADER * (mode == "w") + "".join(LINES[start:stop]))


def assert_taken_once(count):
    """The output and the model are those of one run over the first rows."""
    write("whole.txt", 0, count)
    expected = run("stream", "whole.txt", "--ignore", "who").stdout_bytes
    assert Path("out.csv").read_bytes() == expected
    assert load("s.dm")[-1].n_samples_seen_ == count


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def written(count):
    until(lambda: Path("out.csv").exists() and Path("out.csv").read_bytes().count(b"\n") > count)


@contextmanager
def running(*words):
    """A stream that is killed at the end, with no checkpoint but the first."""
    process = start("stream", *words, *KEPT, "--checkpoint", 999, stdin=subprocess.PIPE)
    with process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("cut", [3, 5, 7, 12, 30, 33])
def test_a_half_written_line_waits_until_it_is_whole(cut, ending):
    text = (HEADER + "".join(LINES[:101])).replace("\n", ending).encode()
    Path("log.csv").write_bytes(text[:-cut])
    assert "has no end yet" in run("stream", "log.csv", *KEPT).stderr
    assert_taken_once(100)
    Path("log.csv").write_bytes(text + "".join(LINES[101:200]).replace("\n", ending).encode())
    run("stream", "log.csv", *KEPT)
    assert_taken_once(200)


def test_a_half_written_quoted_cell_waits_too():
    write("log.csv", 0, 100)
    for part in '100,"two\n', 'lines",1.5,2.5\n':
        with Path("log.csv").open("a", newline="") as file:
            file.write(part)
        run("stream", "log.csv", *KEPT)
    assert pd.read_csv("out.csv").who[99:].tolist() == ["zoë99@example.org", "two\nlines"]


def test_without_a_state_a_last_line_needs_no_end():
    Path("log.csv").write_bytes((HEADER + "".join(LINES[:50])).rstrip().encode())
    assert run("stream", "log.csv").stdout.count("\n") == 51


@pytest.mark.parametrize("shared", ["state", "output"])
def test_a_second_writer_is_refused_and_a_killed_one_blocks_nobody(shared):
    write("log.csv", 0, 100)
    with running("log.csv", "--follow"):
        until(Path("s.dm").exists)
        mine = ("--state", "s.dm") if shared == "state" else ("-o", "out.csv")
        assert "another stream is using" in refusal("stream", "log.csv", *mine)
    run("stream", "log.csv", *KEPT)
    assert_taken_once(100)
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("words", ["stream log.csv", "stream -", "fit log.csv -o -"])
def test_output_into_the_input_is_refused(words):
    write("log.csv", 0, 100)
    before, command = Path("log.csv").read_bytes(), [sys.executable, "-m", "densemeans"]
    with Path("log.csv").open("ab") as out, Path("log.csv").open("rb") as given:
        done = subprocess.run(
            command + words.split(), stdin=given, stdout=out, stderr=-1, timeout=99
        )
    assert done.returncode == 2 and b"standard output goes into" in done.stderr
    assert Path("log.csv").read_bytes() == before


def killed_ahead_of_its_checkpoint():
    write("day.csv", 0, 100)
    with running("day.csv", "--follow"):
        until(Path("s.dm").exists)
        write("day.csv", 100, 200, "a")
        written(200)
    write("day.csv", 200, 300, "a")
    assert load("s.dm")[-1].n_samples_seen_ == 100


@pytest.mark.parametrize("names", ["day.csv.1 day.csv", "day.csv day.csv.1", "day.csv"])
def test_after_a_kill_and_a_rotation_each_row_is_taken_once(names):
    killed_ahead_of_its_checkpoint()
    Path("day.csv").rename("day.csv.1")
    write("day.csv", 300, 400)
    for name in names.split():
        run("stream", name, *KEPT)
    assert_taken_once(400)


def test_several_rotations_while_it_was_down_are_taken_in_order():
    killed_ahead_of_its_checkpoint()
    Path("day.csv.2.gz").write_bytes(gzip.compress(Path("day.csv").read_bytes()))
    write("day.csv.3", 800, 900), write("day.csv.1", 300, 400), write("day.csv", 400, 500)
    write("day.csv.bak", 700, 800)
    for age, name in enumerate(["day.csv.1", "day.csv.2.gz", "day.csv.3"], 1):
        os.utime(name, (time.time() - 60 * age,) * 2)
    run("stream", "day.csv", *KEPT)
    assert_taken_once(500)


@posix_only
@pytest.mark.parametrize("way", ["rename", "copy"])
def test_following_goes_through_half_lines_and_rotation(way):
    write("day.csv", 0, 0)
    with running("day.csv", "--follow") as process:
        write("day.csv", 0, 100, "a")
        written(100)
        with Path("day.csv").open("ab", buffering=0) as log:
            log.write(LINES[100].encode()[:-4])
            time.sleep(0.5)
            log.write(LINES[100].encode()[-4:])
            if way == "rename":
                Path("day.csv").rename("day.csv.1")
                Path("day.csv").touch()
                time.sleep(0.5)
            log.write("".join(LINES[101:200]).encode())
        if way == "copy":
            Path("day.csv.1").write_bytes(Path("day.csv").read_bytes())
        write("day.csv", 200, 600)
        written(600)
        process.terminate()
        assert process.wait() == 143
    assert_taken_once(600)


def test_a_pipe_that_starts_again_from_the_top_gives_each_row_once():
    with running("-") as process:
        for begin, end in (0, 100), (100, 200):
            process.stdin.buffer.write((HEADER * (not begin) + "".join(LINES[begin:end])).encode())
            process.stdin.flush()
            written(end), until(Path("s.dm").exists)
    for text in [HEADER, *LINES[:300]], [HEADER, *LINES[:300]], [HEADER, *LINES[300:400]]:
        with running("-") as process:
            process.stdin.buffer.write("".join(text).encode())
            process.communicate()
    assert_taken_once(400)


def test_a_later_file_may_have_its_columns_in_another_order():
    write("a.csv", 0, 100), write("b.csv", 100, 200)
    pd.read_csv("b.csv", dtype=str).iloc[:, ::-1].to_csv("b.csv", index=False)
    run("stream", "a.csv", *KEPT), run("stream", "b.csv", *KEPT)
    assert_taken_once(200)


def test_only_plain_text_is_followed():
    Path("log.csv.gz").write_bytes(gzip.compress(HEADER.encode()))
    assert "can be followed" in refusal("stream", "log.csv.gz", "--follow")


def test_the_state_holds_no_ignored_cell_and_no_path(folder):
    write("log.csv", 0, 100)
    run("stream", folder / "log.csv", *KEPT)
    with zipfile.ZipFile("s.dm") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(word in content for word in (b"example.org", b".csv", folder.name.encode()))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_last_line_that_is_plainly_whole_needs_no_end(ending):
    lines = [line.replace("\n", ending).encode() for line in [HEADER, *LINES]]
    Path("log.csv").write_bytes(b"".join(lines[:101]).rstrip())
    for _ in range(2):
        run("stream", "log.csv", *KEPT)
        assert_taken_once(100)
    Path("log.csv").write_bytes(b"".join(lines[:201]))
    run("stream", "log.csv", *KEPT)
    assert_taken_once(200)


def test_a_rotated_file_gives_up_a_last_line_that_waited():
    Path("log.csv").write_bytes((HEADER + "".join(LINES[:100]) + "100,zoë,1.5,2.5").encode())
    run("stream", "log.csv", *KEPT)
    Path("log.csv").rename("log.csv.1")
    write("log.csv", 101, 200)
    run("stream", "log.csv", *KEPT)
    assert pd.read_csv("out.csv").id.tolist() == list(range(200))


def test_a_pipe_that_was_cut_in_a_line_repeats_only_that_row():
    text = HEADER + "".join(LINES[:101])
    for given in text[:-4], text + "".join(LINES[101:200]):
        with start("stream", "-", *KEPT, stdin=subprocess.PIPE) as process:
            process.communicate(given)
    assert pd.read_csv("out.csv").id.tolist() == [*range(101), *range(100, 200)]


def test_a_log_that_was_seen_empty_is_not_passed_over():
    for name, rows in ("log.csv.2", (0, 100)), ("log.csv.1", (100, 100)):
        write("log.csv", *rows)
        run("stream", "log.csv", *KEPT)
        Path("log.csv").rename(name)
    write("log.csv.1", 100, 200, "a")
    os.utime("log.csv.2", (1e9, 1e9))
    write("log.csv", 200, 300)
    run("stream", "log.csv", *KEPT)
    assert_taken_once(300)


def test_rows_written_before_a_kill_stay_if_another_file_comes_next():
    killed_ahead_of_its_checkpoint()
    write("other.csv", 300, 400)
    run("stream", "other.csv", *KEPT)
    run("stream", "day.csv", *KEPT)
    assert sorted(pd.read_csv("out.csv").id) == list(range(400))
    assert load("s.dm")[-1].n_samples_seen_ == 400


@posix_only
def test_following_stays_with_the_old_file_until_the_new_one_has_rows():
    write("log.csv", 0, 100)
    with running("log.csv", "--follow"):
        written(100)
        Path("log.csv").rename("log.csv.1")
        write("log.csv", 0, 0)
        time.sleep(1)
        write("log.csv.1", 100, 200, "a")
        write("log.csv", 200, 300, "a")
        written(300)
    assert pd.read_csv("out.csv").id.tolist() == list(range(300))


def test_a_workbooks_header_is_counted_once():
    pd.DataFrame(ROWS[:50], columns=["x", "y"]).to_excel("book.xlsx", index=False, startrow=3)
    lines = run("stream", "book.xlsx", "--header", 4).stdout.splitlines()
    assert lines[0] == "x,y,cluster,anomaly" and len(lines) == 51
