"""The right table is read, from each kind of file, or one message says why not."""

import gzip
import io
import zipfile

import dask.dataframe as dd
import nibabel
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from PIL import Image

from densemeans import InputError, read_table
from tests.cli.running import facts, refusal, run

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(260, 2)).round(2) + 9 * (np.arange(260) % 2)[:, None])
TABLE.columns = ["a", "b"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def saved(content, name="in.csv"):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def streamed(name, *options):
    return pd.read_csv(io.BytesIO(run("stream", name, *options).stdout_bytes), dtype=str)


def workbook(**sheets):
    with pd.ExcelWriter("in.xlsx") as book:
        for title, rows in sheets.items():
            rows = [list(rows), *rows.to_numpy()] if isinstance(rows, pd.DataFrame) else rows
            pd.DataFrame(rows).to_excel(book, sheet_name=title, header=False, index=False)
    return "in.xlsx"


FIELDS = [
    ["No", "Field", "Type", "About"],
    *([n, f"f{n}", "CHAR", f"the {n}th"] for n in range(30)),
]


@pytest.mark.parametrize(
    "others",
    [
        {"Sheet1": FIELDS},
        {"Data dictionary": FIELDS * 9},
        {"Front": [[f"Item {n}:", f"annotate {n}"] for n in range(8)]},
        {"Pivot": TABLE.describe().reset_index()},
    ],
    ids=lambda sheets: next(iter(sheets)),
)
def test_the_sheet_with_the_data_is_read_and_named_at_the_top(others):
    name = workbook(**others, Second=TABLE, Third=TABLE[::-1])
    pd.testing.assert_frame_equal(read_table(name), TABLE)
    assert "of the sheet 'Second'" in run("fit", name).stdout.splitlines()[1]
    assert len(streamed(name)) == 260


def test_a_first_sheet_of_categories_is_data():
    answers = pd.DataFrame(RANDOM.choice(["red", "blue", "green"], (99, 4)), columns=list("wxyz"))
    assert list(read_table(workbook(Answers=answers, Rates=TABLE[:20]))) == list("wxyz")


@pytest.mark.parametrize("years", ["2019,2020", "2019.0,2020.0", "2019 ,2020 "])
@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *((gap, np.nan) for gap in (":", ": c", "[x]", "…", "(NA)")),
        *((f"1.4{flag}", 1.4) for flag in (" e", " bp", " s", " d", " (p)", "*", " [r]")),
    ],
)
def test_a_statistical_offices_marks_are_read(years, cell, value):
    rows = [f"land {n},{cell if n == 2 else n + 0.5},{n * n}\n" for n in range(8)]
    table = read_table(saved(f"geo,{years}\n{''.join(rows)}"))
    assert [name[:4] for name in table] == ["geo", "2019", "2020"]
    np.testing.assert_array_equal(table.iloc[1:4, 1], [1.5, value, 3.5])


BODY = [[f"0{n}00", f"town {n}", *RANDOM.integers(5, 500, 4).tolist()] for n in range(1, 9)]
GROUPS, UNITS = ["beds", "", "visits", ""], ["", "", "[pcs]", "[pcs]", "[pers.]", "[pers.]"]
YEARS = ["beds 2019", "beds 2020", "visits 2019", "visits 2020"]


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
@pytest.mark.parametrize(
    ("head", "names"),
    [
        ([["Code", "Name", *GROUPS], ["", "", 2019, 2020, 2019, 2020]], YEARS),
        ([["", "", *GROUPS], ["Code", "Name", 2019, 2020, 2019, 2020]], YEARS),
        (
            [["Hospitals"], ["Code", "Name", *GROUPS], ["", "", 2019, 2020, 2019, 2020], UNITS],
            [f"{name} {unit}" for name, unit in zip(YEARS, UNITS[2:], strict=True)],
        ),
        (
            [["Code", "Name", *GROUPS], ["", "", "min", "max", "min", "max"]],
            ["beds min", "beds max", "visits min", "visits max"],
        ),
        ([["", "", *GROUPS], ["Code", "Name", *"pqrs"], UNITS], list("pqrs")),
    ],
)
def test_the_rows_of_a_header_are_joined_where_one_does_not_name_every_column(ending, head, names):
    text = "".join(",".join(map(str, row)) + "\n" for row in head + BODY)
    table = read_table(workbook(T=head + BODY) if ending == "xlsx" else saved(text))
    assert list(table) == ["Code", "Name", *names]
    assert table.iloc[:, 2:].to_numpy().tolist() == [row[2:] for row in BODY]


ARFF = """@RELATION t
@attribute 'leaf width' REAL
@attribute grade {1,2,3}
% a annotate, between the lines
@ATTRIBUTE site {'São Paulo, SP', "it's", plain}

@data
1.5,1,'São Paulo, SP'
% another
? , 2 , "it's" % and a third
2.5,3,'it\\'s'
3.5,3,plain
"""


@pytest.mark.parametrize("comments", [0, 3, 5000])
@pytest.mark.parametrize("name", ["in.arff", "in.txt", "in.arff.gz"])
def test_arff_is_read_as_arff(comments, name):
    content = ("% one, two, three\n" * comments + ARFF).encode()
    table = read_table(saved(gzip.compress(content) if name.endswith("gz") else content, name))
    np.testing.assert_array_equal(table["leaf width"], [1.5, np.nan, 2.5, 3.5])
    assert table.site.tolist() == ["São Paulo, SP", "it's", "it's", "plain"]
    assert table.grade.dtype == "category"
    assert streamed(name).site.tolist() == table.site.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF + "{0 1.5}\n", "line 13: sparse"),
        (ARFF + "1,2\n", "line 13: 2 cells"),
        (ARFF.partition("@data")[0], "@data"),
    ],
)
def test_arff_that_is_not_read_is_named(content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content, "in.arff"))


@pytest.mark.parametrize("mark", ["#", "%"])
@pytest.mark.parametrize("count", [2, 400])
def test_comments_above_a_table_are_not_the_table(mark, count):
    comments = "".join(f"{mark} station {n}, calibrated\n" for n in range(count))
    name = saved(comments + TABLE[:8].to_csv(index=False))
    pd.testing.assert_frame_equal(read_table(name), TABLE[:8])
    assert list(streamed(name))[:2] == ["a", "b"]


def test_a_folder_from_dask_is_read_in_natural_order_without_its_index():
    shuffled = TABLE.set_axis(RANDOM.integers(9999, size=260))
    dd.from_pandas(shuffled, npartitions=13, sort=False).to_parquet("parts")
    pd.testing.assert_frame_equal(read_table("parts"), TABLE)


@pytest.mark.parametrize("names", [[None, None], ["store", "week"]])
def test_a_saved_index_is_not_clustered_on_and_a_named_one_is_kept(names):
    index = pd.MultiIndex.from_arrays(RANDOM.integers(50, size=(2, 260)), names=names)
    TABLE.set_axis(index).to_parquet("in.parquet")
    assert facts("fit", "in.parquet", "-o", "out.csv")["columns"] == ["a", "b"]
    assert list(pd.read_csv("out.csv")) == ["a", "b", *filter(None, names), "cluster"]


def test_partitions_are_columns():
    table = TABLE.assign(region=["a/b", "north"] * 130, shop=["007"] * 100 + ["010"] * 160)
    table.to_parquet("parts", partition_cols=["region", "shop"])
    read = read_table("parts").astype({"region": str, "shop": str})
    ordered = table.sort_values(["region", "shop"], kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(read, ordered, check_dtype=False)
    assert "region" in facts("fit", "parts")["columns"]


@pytest.mark.parametrize("later", [pa.array([1.5, 2.5]), pa.array(["u", "v"]), pa.array([3, 4])])
@pytest.mark.parametrize("first", [pa.nulls(2), pa.nulls(2, pa.float64()), None])
def test_a_column_that_the_first_part_lacks_is_read(folder, first, later):
    (folder / "parts").mkdir()
    pq.write_table(pa.table({"a": [1, 2]} | ({} if first is None else {"c": first})), "parts/1.pq")
    pq.write_table(pa.table({"a": [3.5, 4], "c": later}), "parts/2.pq")
    table = read_table("parts")
    assert table.a.tolist() == [1, 2, 3.5, 4] and table.c.dropna().tolist() == later.to_pylist()
    run("fit", "parts", "-k", 2, "-o", "out.parquet")
    assert pq.read_table("out.parquet")["c"].to_pylist() == [None, None, *later.to_pylist()]


@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_with_a_log_of_versions_is_refused_by_name(folder, log, kind):
    (folder / "lake" / log).parent.mkdir(parents=True)
    (folder / "lake" / log).touch()
    TABLE.to_parquet("lake/part-0.parquet")
    assert f"{kind} table" in refusal("fit", "lake")


def cities(words, n_rows=2000):
    names = [*["Paris", "Leeds"] * (n_rows // 2), *words, "Paris"]
    return names, "city,a\n" + "".join(f"{name},{n % 97}.5\n" for n, name in enumerate(names))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Montréal"] * 3),
        ("cp1252", ["Zürich"]),
        ("cp1252", ["São Paulo", "Málaga"]),
        ("cp1250", ["Kraków", "Gdańsk", "Wrocław", "Częstochowa"]),
        ("cp1251", ["Москва", "Казань"]),
        ("utf-8", ["é"]),
        ("utf-16", ["Zürich"]),
    ],
)
def test_a_few_letters_beyond_ascii_are_written_as_typed(encoding, words):
    names, text = cities(words)
    run("fit", saved(text.encode(encoding)), "-o", "out.csv", "--save", "m.dm")
    run("predict", "m.dm", "in.csv", "-o", "again.csv")
    for table in pd.read_csv("out.csv"), pd.read_csv("again.csv"), streamed("in.csv"):
        assert table.city.tolist() == names


@pytest.mark.parametrize("word", ["£5", "µg", "Tromsø", "Århus", "20°C", "Peña", "O’Brien"])
def test_too_little_evidence_gives_the_text_or_a_refusal_and_never_other_letters(word):
    saved(cities([word])[1].encode("cp1252"))
    try:
        assert word in set(read_table("in.csv").city)
    except InputError as error:
        assert "encoding='cp1252'" in str(error)
    assert word in set(read_table("in.csv", encoding="cp1252").city)


def test_a_stream_settles_its_encoding_where_ascii_ends():
    names, text = cities(["Zürich"], 120_000)
    assert streamed(saved(text.encode("cp1252"))).city.tolist() == names
    saved(cities(["Zürich"] * 40_000)[1].encode() + "Köln,1\n".encode("cp1252"))
    assert "--encoding" in refusal("stream", "in.csv", "-o", "out.csv")
    assert "\ufffd" not in pd.read_csv("out.csv").city.str.cat()


def flipped(name, at):
    with open(name, "rb") as file:  # noqa: PTH123
        content = bytearray(file.read())
    content[at(content)] ^= 1
    return saved(bytes(content), name)


def test_a_flipped_bit_in_a_workbook_is_noticed():
    with zipfile.ZipFile(workbook(T=TABLE)) as packed, zipfile.ZipFile("plain.xlsx", "w") as plain:
        for member in packed.namelist():
            plain.writestr(member, packed.read(member))
    assert len(read_table("plain.xlsx")) == 260
    flipped("plain.xlsx", lambda content: content.rindex(b"</v></c></row>") - 1)
    assert "damaged" in refusal("fit", "plain.xlsx")


@pytest.mark.parametrize("name", ["in.nii.gz", "in.png"])
def test_a_flipped_bit_in_an_image_is_noticed(name):
    noise = RANDOM.integers(256, size=(40, 40, 40), dtype=np.uint8)
    if name == "in.png":
        Image.fromarray(noise.reshape(200, -1)).save(name)
    else:
        nibabel.Nifti1Image(noise, np.eye(4)).to_filename(name)
    run("segment", name, "-k", 2, "--method", "kmeans", "-o", "out.npy")
    flipped(name, lambda content: len(content) // 2)
    assert "damaged" in refusal("segment", name, "-k", 2, "-o", "out.npy")


@pytest.mark.parametrize("dictionary", [False, True])
@pytest.mark.parametrize("command", ["fit", "stream"])
def test_parquet_whose_text_is_not_utf_8_gets_one_message(command, dictionary):
    text = pa.array([b"ok", b"\xff\xfe"] * 130).view(pa.string())
    column = text.dictionary_encode() if dictionary else text
    pq.write_table(pa.table(TABLE).append_column("c", column), "in.parquet")
    assert "cannot read in.parquet" in refusal(command, "in.parquet")


@pytest.mark.parametrize(
    ("title", "rows"), [("Land cover", 8), ("Delivery notes", 8), ("Customers", 3000)]
)
def test_a_first_sheet_of_data_beats_a_summary_and_a_lookup(title, rows):
    other = pd.DataFrame({"zone": np.arange(rows), "rate": np.arange(rows) / 8})
    assert read_table(workbook(**{title: TABLE, "Zones": other})).shape == TABLE.shape


def test_a_dictionary_is_known_by_the_columns_that_it_lists():
    data = pd.DataFrame(RANDOM.random((6, 20)).round(2)).add_prefix("q")
    listed = pd.DataFrame({"name": data.columns, "type": "numeric"})
    listed = listed.assign(low=0, high=1, width=8, decimals=2, measure="scale", role="input")
    assert list(read_table(workbook(Variables=listed, Wave1=data))) == list(data)


@pytest.mark.parametrize("first", ["Köln", "Malmö", "Bogotá"])
def test_one_early_word_does_not_garble_later_ones(first):
    places = [first, *["York"] * 120_000, "Genève", "Tromsø", "São Paulo"]
    name = saved(
        ("x,city\n" + "".join(f"{n % 7},{p}\n" for n, p in enumerate(places))).encode("cp1252")
    )
    assert read_table(name).city.tolist() == streamed(name).city.tolist() == places


def test_parts_are_known_by_their_content_and_no_output_joins_them(folder):
    (folder / "parts").mkdir()
    for at, name in enumerate(["000000_0", "1.parq", "2.parquet.gzip"]):
        TABLE[at * 100 : at * 100 + 100].to_parquet(folder / "parts" / name)
    saved("About these files", "parts/readme.txt")
    pd.testing.assert_frame_equal(read_table("parts"), TABLE)
    assert "a part of the input" in refusal("fit", "parts", "-o", "parts/labelled.parquet")


@pytest.mark.parametrize(
    ("index", "name"),
    [
        (pd.RangeIndex(1000, 1520, 2, name="customer"), "customer"),
        (pd.Index([f"shop {n % 3}" for n in range(260)]), "index"),
    ],
)
def test_an_index_that_names_the_rows_reaches_the_output(index, name):
    TABLE.set_axis(index).to_parquet("in.parquet")
    assert facts("fit", "in.parquet", "-o", "out.csv")["columns"] == ["a", "b"]
    assert pd.read_csv("out.csv")[name].tolist() == index.tolist()


def test_a_time_keeps_its_zone_in_a_workbook():
    times = pd.date_range("2020-06-01 12:00", periods=260, tz="Europe/Oslo")
    TABLE.assign(seen=times).to_parquet("in.parquet")
    run("fit", "in.parquet", "-o", "out.xlsx")
    assert pd.read_excel("out.xlsx", engine="openpyxl").seen[0] == "2020-06-01 12:00:00+02:00"
