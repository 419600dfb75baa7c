"""Seeded random and damaged tables. A longer run: DENSEMEANS_FUZZ=2000 pytest THIS_FILE."""

import csv
import gzip
import io
import os
import random
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from densemeans import InputError, TablePreparer, read_table

CASES = int(os.environ.get("DENSEMEANS_FUZZ", "25"))
NAMES = ["age", "net income", "größe", "score, raw", "plan", "town", "weight", "rate"]
WORDS = ["basic", "gold plan", "Köln", 'the "best"', "a,b", "x;y", "two\nlines", "it's"]
SCRAPS = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\t",
    b"1e999",
    b"1e308",
    b"-",
    b"9" * 30,
]


def random_table(rng):
    """A synthetic table whose first column is whole numbers."""
    rows, columns = rng.choice([8, 30, 120]), {}
    for name in rng.sample(NAMES, rng.randint(2, 6)):
        if columns and rng.random() < 0.35:
            values = rng.sample(WORDS, 2) * (rows // 2)
            rng.shuffle(values)
        else:
            size, digits = 10 ** rng.randint(1, 7), rng.choice([0, 1, 2, 4]) * bool(columns)
            low = rng.choice([0, -size])
            values = [round(rng.uniform(low, size), digits) + 0.0 for _ in range(rows)]
        if columns and rng.random() < 0.3:
            values[rng.randrange(rows)] = None
        columns[name] = values
    return pd.DataFrame(columns)


def as_text(table, rng):
    sep = rng.choice(",;\t|")
    marks = rng.choice([",.", "'."] + [" ,", ".,"] * (sep != ","))
    grouped, gap, sign = (
        rng.random() < 0.4,
        rng.choice(["", "NA", "n/a"]),
        rng.choice(["", "", "$"]),
    )

    def spell(value):
        if isinstance(value, str):
            return value
        if pd.isna(value):
            return gap
        text = f"{value:,}" if grouped else str(value)
        return sign + text.removesuffix(".0").translate(str.maketrans(",.", marks))

    writer = csv.writer(
        out := io.StringIO(),
        delimiter=sep,
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows(rng.choice([[], [], [["Yearly report"], []]]))
    writer.writerows([table.columns, *([*map(spell, row)] for row in table.to_numpy(object))])
    content = out.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(content, mtime=0) if rng.random() < 0.1 else content


def saved(table, kind, rng):
    if kind == "csv":
        return as_text(table, rng)
    out = io.BytesIO()
    if kind == "xlsx":
        table.to_excel(out, index=False, startrow=rng.randint(0, 2), startcol=rng.randint(0, 2))
    elif kind == "parquet":
        table.to_parquet(out, compression=rng.choice([None, "snappy"]))
    else:
        np.save(out, np.array(table.select_dtypes("number"), order=rng.choice("CF")))
    return out.getvalue()


def mutated(content, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(rng.choice([len(content), min(len(content), 130)]) + 1)
        scrap = rng.choice([*SCRAPS, b"", rng.randbytes(1), content[at // 2 : at]])
        gone = rng.choice([0, 1, len(scrap), len(scrap), len(scrap), 40])
        content = content[:at] + scrap + content[at + gone :]
    return content


def mutated_inside(content, rng):
    """Damage one part of a workbook, and zip it soundly again."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w") as new:
        victim = rng.choice([rng.choice(old.namelist()), "xl/worksheets/sheet1.xml"])
        for name in old.namelist():
            part = old.read(name)
            if name == victim and rng.random() < 0.5:
                part = mutated(part, rng)
            elif name == victim:
                spot = rng.choice(list(re.finditer(rb'(?<==")[^"]*|(?<=<v>)[^<]*', part)))
                value = rng.choice([b"", b"0", b"-1", b"99999", b"A1", b"inf", b"s", b"d", b"Z99"])
                part = part[: spot.start()] + value + part[spot.end() :]
            new.writestr(name, part)
    return out.getvalue()


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "npy"])
def test_a_random_table_is_read_as_it_was_written(kind, tmp_path):
    path, faults = tmp_path / f"table.{kind}", []
    for seed in range(CASES if kind == "csv" else CASES // 5):
        table = random_table(rng := random.Random(seed))
        path.write_bytes(saved(table, kind, rng))
        if kind == "npy":
            table = table.select_dtypes("number")
            table.columns = [f"x{place}" for place in range(table.shape[1])]
        try:
            found = read_table(path).astype(object)
            expected = table.astype(object)
            pd.testing.assert_frame_equal(found.fillna(""), expected.fillna(""), check_exact=True)
        except (InputError, AssertionError) as error:
            if "may have a decimal mark" not in str(error):
                faults.append((seed, str(error)[:300]))
    assert not faults, "\n".join(map(str, faults))


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "npy"])
def test_a_damaged_table_is_refused_or_gives_finite_numbers(kind, tmp_path):
    path, faults = tmp_path / f"table.{kind}", []
    for seed in range(CASES):
        content = saved(random_table(rng := random.Random(seed)), kind, rng)
        path.write_bytes((mutated_inside if kind == "xlsx" and seed % 4 else mutated)(content, rng))
        try:
            table = read_table(path)
            matrix = TablePreparer().fit_transform(table)
            assert len(matrix) == len(table) and np.isfinite(matrix).all()
        except InputError:
            continue
        except Exception as error:
            faults.append((seed, repr(error)[:300]))
    assert not faults, "\n".join(map(str, faults))


def test_points_that_look_like_thousands_are_not_taken_for_decimals(tmp_path):
    (path := tmp_path / "table.tsv").write_text("a\tb\n1\t30.420\n2\t512\n3\t1.504\n")
    with pytest.raises(InputError, match="decimal=','"):
        read_table(path)
    assert read_table(path, decimal=",").b.tolist() == [30420, 512, 1504]
    path.write_text("a\tb\n1\t30.42\n2\t512\n3\t1.504\n")
    assert read_table(path).b.tolist() == [30.42, 512, 1.504]


@pytest.mark.parametrize(
    "values", [[1e-200, 2e-200] * 20 + [1e200], [-1.7e308] * 3 + [1.7e308], [0.0] * 30 + [5e-324]]
)
def test_extreme_numbers_give_finite_coordinates(values):
    assert np.isfinite(TablePreparer().fit_transform(pd.DataFrame({"size": values}))).all()


def test_a_title_of_two_words_does_not_make_blanks_the_separator(tmp_path):
    (path := tmp_path / "table.tsv").write_text("Yearly report\n\nage\tnet pay\n" + "31\t50\n" * 9)
    assert list(read_table(path)) == ["age", "net pay"]
