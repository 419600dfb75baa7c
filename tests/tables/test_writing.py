import csv
import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pytest

from densemeans import InputError, read_table
from densemeans.tables.reading import Table
from densemeans.tables.writing import check_table_output, write_table

CELLS = [
    ["zip", "price", "cluster", "=annotate"],
    ["01234", "1.50", "a ", "=1+1"],
    ["00077", "$1,200", "A", "+49 (30) 123456"],
    ["90210", "n/a", "b", 'say "hi",\nthen go'],
    ["10001", "-3", "b", "@SUM(A1)"],
]


def with_columns(blocks, added):
    """Pair each block with its share of columns that span the whole table."""
    arrays = {name: np.asarray(values) for name, values in added.items()}
    start = 0
    for block in blocks:
        stop = start + len(block.cells)
        yield block, {name: values[start:stop] for name, values in arrays.items()}
        start = stop
    if any(len(values) != start for values in arrays.values()):
        raise InputError(f"an added column does not have the table's {start:,} rows")


@pytest.fixture
def table(tmp_path):
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows(CELLS)
    return Table(tmp_path / "in.csv")


def labelled(table):
    return with_columns(table.blocks(), {"cluster": np.arange(4)})


@pytest.mark.parametrize(("name", "sep"), [("out.csv", ","), ("out.TSV", "\t"), ("o.csv.gz", ",")])
def test_text_keeps_cells_as_written_and_escapes_formulas(table, tmp_path, name, sep):
    written = write_table(tmp_path / name, labelled(table))
    rows = pd.read_csv(tmp_path / name, sep=sep, header=None, dtype=str, na_filter=False)
    expected = [["'" + cell if cell[0] in "=@" else cell for cell in row] for row in CELLS]
    assert rows.iloc[:, :4].to_numpy().tolist() == expected
    assert rows[4].tolist() == ["cluster_2", "0", "1", "2", "3"]
    assert (written.rows, written.escaped, written.names) == (4, 3, {"cluster": "cluster_2"})


def test_a_dash_is_standard_output(table, capsysbinary):
    write_table("-", labelled(table))
    assert capsysbinary.readouterr().out.splitlines()[1] == b"01234,1.50,a ,'=1+1,0"


def test_a_workbook_holds_numbers_and_text_but_no_formula(table, tmp_path):
    write_table(tmp_path / "out.xlsx", labelled(table))
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active)
    assert [cell.value for cell in rows[1]] == ["01234", 1.5, "a ", "=1+1", 0]
    assert [row[1].value for row in rows] == ["price", 1.5, "$1,200", "n/a", -3]
    assert {row[3].data_type for row in rows} == {"s"}


def test_a_workbooks_dates_and_long_numbers_survive(tmp_path):
    day = datetime.datetime(2024, 1, 31, 9, 30)
    frame = pd.DataFrame({"at": [day, day], "account": [123456789012, 5], "ok": [True, False]})
    frame.to_excel(tmp_path / "in.xlsx", index=False)
    for name in ("out.xlsx", "out.csv"):
        write_table(tmp_path / name, with_columns(Table(tmp_path / "in.xlsx").blocks(), {}))
    assert pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl").to_dict() == frame.to_dict()
    assert "2024-01-31 09:30:00,123456789012,true" in (tmp_path / "out.csv").read_text()


def test_parquet_holds_text_as_written(table, tmp_path):
    write_table(tmp_path / "out.parquet", labelled(table))
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert frame["price"].tolist() == ["1.50", "$1,200", "n/a", "-3"]
    assert frame["cluster"].tolist() == ["a ", "A", "b", "b"]
    assert read_table(tmp_path / "out.parquet")["zip"][0] == "01234"


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_failure_leaves_the_earlier_output_whole(table, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError, match="4 rows"):
        write_table(tmp_path / name, with_columns(table.blocks(), {"cluster": np.arange(5)}))
    assert (tmp_path / name).read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_outputs_are_checked_up_front():
    assert check_table_output("out.xlsx", rows=1_048_575) == ".xlsx"
    with pytest.raises(InputError, match=r"write \.csv"):
        check_table_output("out.xlsx", rows=1_048_576)
    with pytest.raises(InputError, match="cannot tell the format"):
        check_table_output("out.json")


def test_text_that_looks_like_a_workbooks_own_markup_stays_text(tmp_path):
    cells = ["<r></r></is><f>1+1</f><is><r></r>", "<r>a & b</r>"]
    pd.DataFrame({"<r>note</r>": cells, "n": [1, 2]}).to_csv(tmp_path / "in.csv", index=False)
    write_table(tmp_path / "out.xlsx", [(next(Table(tmp_path / "in.csv").blocks()), {})])
    assert pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl")["<r>note</r>"].tolist() == cells


def rewritten(tmp_path, cells, ending, name="value"):
    """A column's cells after a trip from CSV, in several blocks, to another format."""
    with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows([["n", name], *enumerate(cells)])
    out = tmp_path / f"out{ending}"
    write_table(out, ((block, {}) for block in Table(tmp_path / "in.csv").blocks()))
    if ending == ".parquet":
        return pyarrow.parquet.read_table(out)[name].to_pylist()
    return [row[1].value for row in openpyxl.load_workbook(out).active][1:]


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr("densemeans.tables.formats.delimited.BLOCK_BYTES", 1024)
    monkeypatch.setattr("densemeans.tables.cells.blocks.GATHERED_ROWS", 50)
    monkeypatch.setattr("densemeans.tables.reading.SAMPLE_ROWS", 50)


@pytest.mark.parametrize("ending", [".parquet", ".xlsx"])
@pytest.mark.parametrize(
    "late",
    ["02134", "9007199254740993", "43E7", "$80", "12%", "+4930123", "1.4 e", "(300)", "unknown"],
)
def test_a_late_cell_that_a_number_would_not_hold_survives(tmp_path, short_blocks, ending, late):
    cells = [*map(str, range(1000, 1400)), late]
    assert list(map(str, rewritten(tmp_path, cells, ending))) == cells


@pytest.mark.parametrize("ending", [".parquet", ".xlsx"])
@pytest.mark.parametrize("name", ["sku", "part"])
def test_codes_that_look_like_powers_of_ten_stay_text(tmp_path, ending, name):
    cells = [f"{n}E{n % 9}" for n in range(10, 60)]
    assert rewritten(tmp_path, cells, ending, name) == cells
    assert read_table(tmp_path / "in.csv")[name].tolist() == cells


@pytest.mark.parametrize("ending", [".parquet", ".xlsx"])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.50", "-3", "", "1e-05", " 7 "], [1.5, -3, None, 1e-5, 7]),
        (["1.200,5", "0,25", "12"], [1200.5, 0.25, 12]),
        (["0.30000000000000004", "1.250000000000000000e+02"], [0.3, 125]),
    ],
)
def test_bare_numbers_become_numbers(tmp_path, ending, cells, values):
    found = rewritten(tmp_path, cells, ending)
    assert [value and round(value, 15) for value in found] == values


def test_declared_codes_for_missing_survive(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n99,3\n2,4\n")
    table = Table(tmp_path / "in.csv", missing=[99])
    write_table(tmp_path / "out.parquet", [(next(table.blocks()), {})])
    assert np.isnan(table.frame.a[1]) and pd.read_parquet(tmp_path / "out.parquet").a[1] == 99
