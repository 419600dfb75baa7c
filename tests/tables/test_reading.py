import gzip
import io
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from densemeans import InputError, read_table
from densemeans.errors import worded
from densemeans.tables.formats import delimited, workbook
from densemeans.tables.reading import Table

ROWS = [
    ["name", "city", "income", "visits"],
    ["Zoë Müller", "Köln", "52000.5", "3"],
    ["René Faß", "Zürich", "1200.25", "12"],
    ["Jörg Bär", "Köln", "-33000.75", "7"],
    ["Käthe Groß", "Zürich", "91000", "15"],
]


def text(rows=ROWS, sep=",", end="\n"):
    return "".join(sep.join(row) + end for row in rows)


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2048)
    monkeypatch.setattr("densemeans.tables.cells.blocks.GATHERED_ROWS", 100)
    monkeypatch.setattr("densemeans.tables.reading.SAMPLE_ROWS", 50)


def test_columns_get_their_types(save):
    frame = read_table(save("zip,day,plan,n\n01234,2024-01-31,a,1\n90210,2024-02-01,A ,\n"))
    assert frame["zip"].tolist() == ["01234", "90210"]
    assert frame["day"].tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]
    assert frame["plan"].cat.categories.tolist() == ["a"]
    np.testing.assert_array_equal(frame["n"], [1, np.nan])


SAVED = {
    "decimal commas": text(sep=";").replace(".", ","),
    "tabs": text(sep="\t"),
    "bars": text(sep="|"),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "doubled line ends": text(end="\r\r\n"),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text(sep="\t").encode("utf-16"),
    "utf-16 without a mark": text().encode("utf-16-le"),
    "cp1252": text().encode("cp1252"),
    "gzip": gzip.compress(text().encode()),
    "title": "Customers, by city\n\n" + text(),
    "padded title": "Customers,,,\nYear,2024,,\n,,,\n" + text(),
    "sep line": "sep=;\n" + text(sep=";"),
    "units": text([ROWS[0], ["", "", "EUR", "per year"], *ROWS[1:]]),
    "groups": text([["who", "who", "what", "what"], *ROWS]),
    "empty rows": text([*ROWS[:3], ["", "", "", ""], [" "], *ROWS[3:], ["", "", "", ""]]),
    "empty columns": text([["", *row, ""] for row in ROWS]),
    "totals and notes": text() + "Total,,111200,37\n\nSource: the shop\n",
    "padded quotes": text([[f'"{cell}"' for cell in row] for row in ROWS], sep=", "),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_saved_another_way_reads_the_same(save, way):
    assert_frame_equal(read_table(save(SAVED[way])), read_table(save(text(), "clean.csv")))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", ["地区", "北京市", "天津市", "河北省", "黑龙江省"]),
        ("big5", ["地區", "台北市", "高雄市", "新竹縣", "花蓮縣"]),
        ("shift_jis", ["地域", "東京都", "さいたま市", "北海道", "神奈川県"]),
        ("cp1251", ["город", "Москва", "Казань", "Самара", "Новосибирск"]),
    ],
)
def test_code_pages_are_recognised(save, encoding, words):
    content = text([[word, *row[2:]] for word, row in zip(words, ROWS, strict=True)])
    assert read_table(save(content.encode(encoding)))[words[0]].tolist() == words[1:]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "($300.00)", "-$4", "$ -5"], [1200.5, -300, -4, -5]),
        (["1.200,50 €", "−3,5 €", "7 €", "-"], [1200.5, -3.5, 7, np.nan]),
        (["1\u202f200,5", "12 000", "3-", "n/a"], [1200.5, 12000, -3, np.nan]),
        (["12%", "0.5 %", " 7 ", "#DIV/0!"], [12, 0.5, 7, np.nan]),
        (["1'200.5", "１２", "1e3", "1,23,456.5"], [1200.5, 12, 1000, 123456.5]),
        (["1,234", "0,5", "12", ".."], [1.234, 0.5, 12, np.nan]),
        (["1.234", "1.234.567", "12", "?"], [1234, 1234567, 12, np.nan]),
    ],
)
def test_numbers_are_read_as_people_write_them(save, cells, values):
    path = save(text([["n", "amount"], *([str(n), c] for n, c in enumerate(cells))], "\t"))
    np.testing.assert_array_equal(read_table(path)["amount"], values)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("price\n1,5\n2,25\n3\n", {"price": [1.5, 2.25, 3]}),
        ("1.5\n2\n", {"column 1": [1.5, 2]}),
        ("1;2,5\n3;4,5\n", {"column 1": [1, 3], "column 2": [2.5, 4.5]}),
        ("  x   y\n  1   2\n 10  20\n", {"x": [1, 10], "y": [2, 20]}),
        ("first name\nAnn Lee\nBo Yu\n", {"first name": ["Ann Lee", "Bo Yu"]}),
        (
            "a,b\nr1,1,2\nr2,3,4\nr3,5,6\n",
            {"row": ["r1", "r2", "r3"], "a": [1, 3, 5], "b": [2, 4, 6]},
        ),
        ("2020,2021\n5,6\n7,8\n", {"2020": [5, 7], "2021": [6, 8]}),
        ("a,a\n1,2\n", {"a": [1], "a (2)": [2]}),
        ("a\tb\tc\n1\t2\t3\n4\t5\t6\n", {"a": [1, 4], "b": [2, 5], "c": [3, 6]}),
        ("k,v\nNA,1\nDE,2\nFR,3\n", {"k": ["NA", "DE", "FR"], "v": [1, 2, 3]}),
        ("k,v\n+,1\n-,2\n+,3\n", {"k": ["+", "-", "+"], "v": [1, 2, 3]}),
        ("k,v\nOats,90\nBran,70\nTotal,80\n", {"k": ["Oats", "Bran", "Total"], "v": [90, 70, 80]}),
        ("k,v\nOats,90\nBran,70\nTotal,160\n", {"k": ["Oats", "Bran"], "v": [90, 70]}),
        ("k,v\nN,1\nN,2\n", {"k": ["N", "N"], "v": [1, 2]}),
        ("Year,2024\nx,y\n1,2\n3,4\n5,6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ("x,y\n(kg),\n1,2\n3,4\n5,6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ('k,v\n5" nail,1\nbolt,2\n', {"k": ['5" nail', "bolt"], "v": [1, 2]}),
        (
            "n,v\n1,1\n2,2\n3+,3\n3+,4\n1,5\n",
            {"n": ["1", "2", "3+", "3+", "1"], "v": [1, 2, 3, 4, 5]},
        ),
    ],
)
def test_small_and_odd_tables(save, content, expected):
    assert read_table(save(content)).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,about 4\n5,6\n", r"table.csv, line 3, column 'b': 'about 4'.*the cell$"),
        ("k,v\nx,oops\ny,4\nz,6\nw,7\n", r"line 2, column 'v': 'oops'"),
        ("a,b\n1,2\n3,inf\n5,6\n", "line 3, column 'b'"),
        ("a;b\n1;1,234\n2;5,678\n", r"line 2, column 'b'.*decimal=','"),
        ("a;b\n1;1.234\n2;5.678\n", r"line 2, column 'b'.*decimal=','"),
        ("a;b\n1;1.5\n2;2.5\n3;3,5\n", r"line 4, column 'b'.*\(see decimal\)"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4: 2 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote is never closed"),
        pytest.param("a,b\n1,2\n3," + "x" * 200_000 + "\n", "line 3.*limit", id="long cell"),
        pytest.param("1," * 20_000 + "1\n", "limit is 16,384", id="wide"),
        pytest.param("x" * 5_000_000, "limit of 4 MB", id="long line"),
        pytest.param(gzip.compress(text().encode(), mtime=0)[:-20], "saved whole", id="cut gzip"),
        (b"PK\x03\x04 cut short", "as a workbook"),
        pytest.param(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text", id="picture"),
    ],
)
def test_faults_are_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


def test_options_overrule_detection(save):
    path = save("a;b\n1;1,234\n2;5,678\n")
    assert read_table(path, decimal=",")["b"].tolist() == [1.234, 5.678]
    assert read_table(path, decimal=".")["b"].tolist() == [1234, 5678]
    assert read_table(save("9,9\n10,20\n1,2\n"), header=2).to_dict("list") == {"10": [1], "20": [2]}
    assert len(read_table(save("a,b\nc,d\n"), header=0)) == 2
    assert read_table(save("a:é\n1:2\n".encode("cp850")), sep=":", encoding="cp850")["é"][0] == 2


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_unused_columns_may_hold_stray_words(save):
    path = save("a,b\n1,2\n3,about 4\n5,6\n")
    for table in (Table(path, ignore=["b"]), Table(path, columns=["a"])):
        assert next(table.blocks()).cells["b"].to_pylist() == ["2", "about 4", "6"]


def test_kinds_type_a_small_file_like_a_large_one(save):
    table = Table(save("Rooms,plan,age\n2,free,\n"), kinds={"rooms": "category", "age": "number"})
    assert list(table.frame.dtypes) == ["category", pd.Series(["text"]).dtype, "float64"]


def long_text(rows=1500, end="\n"):
    lines = [f'{n},"two{end}lines, {n}",{"ab"[n % 2]},{n if n > 900 else ""}' for n in range(rows)]
    return end.join(["Title", "n,annotate,kind,late", *lines, "", "Source: none", ""])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blocks_hold_the_rows_that_pandas_reads(save, small_blocks, end):
    table = Table(save(long_text(end=end)))
    expected = pd.read_csv(table.paths[0], skiprows=1, nrows=1500)
    assert len(list(table.blocks())) > 5
    assert_frame_equal(table.frame, expected.astype({"n": float, "kind": "category"}))
    assert any("Source: none" in note for note in table.notes)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("fault", [",a,many", ",a,1000,5"])
def test_a_bad_row_deep_in_a_file_is_named_by_line(save, small_blocks, end, fault):
    with pytest.raises(InputError, match=r"table\.csv, line 2003\b"):
        read_table(save(long_text(end=end).replace(",a,1000", fault)))


def test_a_late_change_of_encoding_is_named_by_line(save):
    with pytest.raises(InputError, match=r"line 3: not utf-8.*encoding='cp1252'"):
        read_table(save(b"a,b\n1,x\n2,\xe9\n"), encoding="utf-8")


def test_several_files_are_matched_by_column_name(save):
    one, two = save("a,b\n1,2.5\n", "one.csv"), save("B;A\n4,5;3\n", "two.csv")
    assert read_table([one, two]).to_dict("list") == {"a": [1, 3], "b": [2.5, 4.5]}
    with pytest.raises(InputError, match=r"one\.csv has the column 'b' and .*odd\.csv does not"):
        Table([one, save("a,c\n1,2\n", "odd.csv")])


def test_stored_formats_read_like_text(save, tmp_path):
    expected = read_table(save(text()))
    plain = pd.read_csv(tmp_path / "table.csv")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["A cover sheet"]}).to_excel(book, sheet_name="Cover", index=False)
        plain.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    (tmp_path / "parts").mkdir()
    plain[:3].to_parquet(tmp_path / "parts" / "0.parquet")
    plain[3:].to_parquet(tmp_path / "parts" / "1.parquet")
    assert_frame_equal(read_table(tmp_path / "book.xlsx"), expected)
    assert_frame_equal(read_table(tmp_path / "parts"), expected)
    assert list(read_table(tmp_path / "book.xlsx", sheet="Cover")) == ["About"]
    with pytest.raises(InputError, match="its sheets are 'Cover', 'Data'"):
        read_table(tmp_path / "book.xlsx", sheet="Sales")


def test_arrays_are_read_without_unpickling(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(6, dtype=">f4").reshape(3, 2))
    assert read_table(tmp_path / "a.npy").to_dict("list") == {"x0": [0, 2, 4], "x1": [1, 3, 5]}
    np.save(tmp_path / "b.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match=r"b\.npy"):
        read_table(tmp_path / "b.npy")


def test_oversized_workbooks_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "far.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:XFD1048576"/>')
    with pytest.raises(InputError, match="XFD1048576"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 10)
    with pytest.raises(InputError, match="unpacks to more"):
        read_table(tmp_path / "far.xlsx")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_can_be_read_twice(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(pack(text().encode()))))
    table = Table("-")
    assert [sum(len(block.frame) for block in table.blocks()) for _ in range(2)] == [4, 4]


@pytest.mark.parametrize(
    ("name", "shape", "numbers", "empty"),
    [
        ("wild/municipios.csv", (645, 9), 8, 0),
        ("wild/MCDONALDS.csv", (25, 12), 11, 0),
        ("wild/car_data.csv", (31, 5), 4, 0),
        ("wild/AirQualityUCI.csv", (9357, 15), 13, 0),
        ("wild/countries_of_the_world.csv", (226, 20), 18, 101),
        ("wild/API_SP.DYN.TFRT.IN_DS2_en_csv_v2.csv", (264, 62), 58, 1789),
        ("wild/seeds_dataset.txt", (210, 8), 8, 0),
        ("wild/Cereals.csv", (77, 14), 13, 4),
        ("wild/crime_data.csv", (50, 5), 4, 0),
        ("wild/API_SP.POP.TOTL_DS2_en_excel_v2.xls", (248, 60), 56, 161),
        ("mixed/adult.csv.gz", (48842, 15), 6, 6465),
        ("mixed/credit_approval.csv", (690, 16), 6, 67),
        ("mixed/soybean.csv", (683, 36), 0, 2337),
    ],
)
def test_public_tables_read_as_their_owners_meant(data_dir, name, shape, numbers, empty):
    frame = read_table(data_dir / name)
    assert frame.shape == shape
    assert frame.select_dtypes("number").shape[1] == numbers
    assert frame.isna().sum().sum() == empty


def column_file(save, cells):
    return save(text([["n", "v"], *([str(n), cell] for n, cell in enumerate(cells))]))


def test_a_unit_that_the_cells_share_is_dropped(save):
    weights = [f"{n}.5 kg" for n in range(30)]
    assert read_table(column_file(save, weights))["v"].tolist() == [n + 0.5 for n in range(30)]
    with pytest.raises(InputError, match="line 32, column 'v': '700 g'"):
        read_table(column_file(save, [*weights, "700 g", *weights]))


def test_one_padded_amount_does_not_make_a_column_of_codes(save):
    assert read_table(column_file(save, ["05", *map(str, range(90, 130))]))["v"][0] == 5


def test_a_word_that_fills_most_of_a_column_of_numbers_is_named(save):
    with pytest.raises(InputError, match="'not measured' is not a number"):
        read_table(column_file(save, [*map(str, range(20)), *["not measured"] * 60]))


def test_a_scale_read_as_categories_is_noted(save):
    assert "'3+'" in Table(column_file(save, ["1", "2", "3+"] * 5)).notes[-1]


def test_mutated_files_give_a_table_or_a_message(save):
    rng = np.random.default_rng(0)
    pieces = [
        '"',
        ",",
        ";",
        "\n",
        "\r",
        "\t",
        " ",
        "",
        "-",
        "\0",
        "é",
        "1",
        "Total",
        "\n\n",
        "1e999",
    ]
    for _ in range(120):
        content = list(text()[: rng.integers(1, 200)])
        for place in rng.integers(0, len(content), 4):
            content[place] = pieces[rng.integers(len(pieces))]
        try:
            assert len(read_table(save("".join(content)))) > 0
        except InputError as error:
            assert "table.csv" in str(error) and "cannot read" not in str(error)


def test_evenly_spaced_numbers_can_be_a_header(save):
    frame = read_table(save("sample,400.5,401,401.5,402,402.5\na,1,5,2,4,3\nb,2,2,7,1,1\n"))
    assert frame.shape == (2, 6) and frame["400.5"].tolist() == [1, 2]


def test_a_stray_word_does_not_turn_a_row_of_measurements_into_a_header(save):
    with pytest.raises(InputError, match="line 1, column 'column 2': 'oops'"):
        read_table(save("1.5,oops,2.5\n" + "1.1,2.2,3.3\n" * 5))


def test_a_last_row_with_only_a_name_is_data(save):
    assert len(read_table(save(text() + "Saint Vincent and the Grenadines,,,\n"))) == 5


@pytest.mark.parametrize(("last", "n_rows"), [("7.5,8", 3), ("-,8", 4)])
def test_dashes_under_the_header_are_units_unless_the_data_have_dashes(tmp_path, last, n_rows):
    (tmp_path / "t.csv").write_text(f"width,mass\n-,-\n1.5,2\n3.5,9\n{last}\n")
    assert len(read_table(tmp_path / "t.csv")) == n_rows


@pytest.mark.parametrize("sep", "\t|;")
def test_the_other_columns_tell_what_a_point_means(save, sep):
    def first(*others):
        rows = [["a", *"bc"[: len(others)]], ["1.234", *others], ["20.500", *others]]
        return read_table(save(text(rows, sep)))["a"][0]

    assert (first("3,5"), first("1.000.000"), first("3.5"), first("0.125")) == (
        1234,
        1234,
        1.234,
        1.234,
    )
    for others in ["7"], ["3,5", "3.5"]:
        with pytest.raises(InputError, match=r"line 2, column 'a': '1\.234'.*decimal=','"):
            first(*others)


def test_a_mark_that_first_shows_deep_in_a_file_is_weighed_too(save, small_blocks):
    early = "a;b\n" + "7;512\n" * 2000
    assert read_table(save(early + "7;3,5\n7;1.200\n"))["b"].tolist()[-2:] == [3.5, 1200]
    with pytest.raises(InputError, match=r"line 2002, column 'b'.*decimal=','"):
        read_table(save(early + "7;1.200\n"))
    assert read_table(save(early + "7;1.200\n"), decimal=",")["b"].max() == 1200


def test_padded_amounts_are_numbers_and_padded_codes_are_not(save):
    def kind(values):
        return read_table(column_file(save, [f"{n:05}" for n in values]))["v"].dtype.kind

    random = np.random.default_rng(0)
    assert kind([0] * 30 + [*random.geometric(0.01, 200)]) == "f"
    postal = [0] * 30 + [*random.integers(1000, 99999, 200)]
    departments = [0] * 30 + [*random.integers(40, size=200)]
    assert "f" not in (kind(postal), kind(departments), kind(range(200)))


def test_dates_have_month_names_and_no_30th_of_february(save):
    days = read_table(column_file(save, ["3 Feb 2024", "", "29 FEB 2024"]))["v"]
    assert days.dt.day.tolist()[::2] == [3, 29] and days.isna()[1]
    assert read_table(column_file(save, ["2024-02-03", "2024-02-30"]))["v"][1] == "2024-02-30"


def test_small_files_share_a_block_and_keep_their_own_lines(save):
    paths = [save(f"a,b\n{n},2.5\n{n},3.5\n", f"{n}.csv") for n in range(5)]
    assert [len(block.frame) for block in Table(paths).blocks()] == [10]
    paths[3] = save("a,b\n3,2.5\n3,lots\n", "3.csv")
    with pytest.raises(InputError, match=r"3\.csv, line 3, column 'b'"):
        read_table(paths)


def test_only_a_reader_that_can_ignore_a_column_offers_to(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n1,2\n3,about 4\n5,6\n")
    with pytest.raises(InputError, match=r"leave the column out with ignore$") as caught:
        list(Table(path).blocks())
    assert worded([caught.value], lambda argument: f"--{argument.name}").endswith("--ignore")


def test_a_note_spells_its_argument_as_the_caller_does(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        for title in "one", "two":
            pd.DataFrame({"a": [1, 2], "b": [3, 5]}).to_excel(book, sheet_name=title, index=False)
    table = Table(path)
    assert table.notes == ["sheet 'one' (sheet picks another: 'two')", "header on line 1"]
    assert "(--sheet picks" in table.worded_notes(lambda argument: f"--{argument.name}")[0]
