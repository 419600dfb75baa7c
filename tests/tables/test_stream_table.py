import gzip

import pandas as pd
import pytest

from densemeans.tables.formats.lines import LineStream
from densemeans.tables.formats.marks import find_mark
from densemeans.tables.reading import StreamTable
from densemeans.tables.schema.missing import Missing
from densemeans.tables.schema.readings import Reading

ROWS = "".join(f"{n},{n / 2},a\n" for n in range(3, 40))


def read(path, **options):
    table = StreamTable(LineStream(str(path)), **options)
    first, *rest = table.batches()
    return table, sum(rest, first)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("1,2", "2 cells"),
        ("1,2,a,b,c", "5 cells"),
        ('1,2,"a', "never closed"),
        ("Total,388.5,", "a row of totals"),
        ("1,two,a", "'two' is not a number"),
        ("1,inf,a", "'inf' is not a number"),
    ],
)
def test_a_malformed_row_is_named_and_costs_no_other(tmp_path, line, why):
    (path := tmp_path / "t.csv").write_text(f"n,x,kind\n{ROWS}{line}\n{ROWS}7,n/a,a")
    table, batch = read(path)
    frame, batch = table.typed(batch, {"x": Reading("number", ".")}, ["x"], Missing())
    assert list(batch.faults) == [37] and "line 39" in str(batch.faults[37])
    assert why in str(batch.faults[37])
    assert (len(batch), len(frame)) == (76, 75)


def test_a_semicolon_in_a_files_name_does_not_cut_a_fault_short(tmp_path):
    (path := tmp_path / "a;b.csv").write_text(f"n,x,kind\n{ROWS}1,2\n")
    assert str(read(path)[1].faults[37]).endswith("line 39: 2 cells where the table has 3 columns")


def test_a_cell_in_a_column_that_began_empty_and_unnamed_stops_nothing(tmp_path):
    rows = "1,,2\n" * 3000
    (path := tmp_path / "t.csv").write_text(f"a,,b\n{rows}3,x,4\n{rows}")
    batch = read(path)[1]
    assert (len(batch), list(batch.faults)) == (6001, [3000])


def test_a_quoted_cell_may_span_lines(tmp_path):
    (path := tmp_path / "t.csv").write_text(f'n,x,kind\n{ROWS}1,2,"up\ndown"\n{ROWS}', newline="")
    batch = read(path)[1]
    assert not batch.faults and batch.cells["kind"][37].as_py() == "up\ndown"


def test_every_way_of_saving_gives_the_same_rows(tmp_path):
    text = f"n,x,kind\n{ROWS}"
    (tmp_path / "a.csv").write_bytes(f"Calls\n\n{text}".replace(",", ";").encode("utf-16"))
    (tmp_path / "b.csv.gz").write_bytes(
        gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig"))
    )
    pd.read_csv(tmp_path / "b.csv.gz", dtype=str).to_parquet(tmp_path / "c.parquet")
    first, *others = (read(path)[1].cells.to_pydict() for path in tmp_path.iterdir())
    assert others == [first, first] and list(first) == ["n", "x", "kind"] and len(first["n"]) == 37


def test_a_mark_is_found_in_a_grown_file_but_not_in_another(tmp_path):
    (path := tmp_path / "t.csv").write_text(f"n,x,kind\n{ROWS}")
    mark = read(path)[1].mark
    path.write_text(f"n,x,kind\n{ROWS}{ROWS}")
    assert find_mark(LineStream(str(path)), [mark]).lines == 38
    path.write_text(f"n,x,kind\n{ROWS.replace('3,1.5', '3,1.6')}{ROWS}")
    assert find_mark(LineStream(str(path)), [mark]).lines == 0


def test_a_category_called_total_is_data(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "brand,x,y\n" + "Shell,1,2\nEsso,2,3\n" * 20 + "Total,90,\n"
    )
    assert not read(path)[1].faults
