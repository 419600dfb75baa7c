"""A column's part and weight follow what it holds, not how it was typed."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from densemeans import ColumnPicker, InputError, KMeans, TablePreparer, profile, read_table
from tests.cli.running import facts, refusal, run
from tests.datasets import same_partition

RANDOM = np.random.default_rng(0)
BASE = pd.DataFrame({"age": RANDOM.normal(40, 9, 400), "spend": RANDOM.normal(900, 200, 400)})
AGREE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepared(table, **options):
    return TablePreparer(**options).fit_transform(table)


def through_a_file(table):
    table.to_csv("in.csv", index=False)
    return read_table("in.csv")


def labels(table, *options):
    table.to_csv("in.csv", index=False)
    run("fit", "in.csv", "-o", "out.csv", *options)
    return pd.read_csv("out.csv").cluster


FLAGS = pd.DataFrame(RANDOM.random((400, 3)) < [0.1, 0.4, 0.8], columns=["f1", "f2", "f3"])


@pytest.mark.parametrize(
    "words",
    [("no", "yes"), ("N", "Y"), (False, True), (2, 1), (0, 100), ("m", "f"), (None, "x")],
    ids=str,
)
def test_flags_get_the_same_coordinates_however_they_are_typed(words):
    numbers, typed = (BASE.join(FLAGS.map(pair.__getitem__)) for pair in ((0, 1), words))
    np.testing.assert_array_equal(prepared(typed), prepared(numbers))
    np.testing.assert_array_equal(*(prepared(through_a_file(t)) for t in (typed, numbers)))
    assert set(prepared(typed)[:, 2:].round(9).flat) == {0, 1.25}


def test_a_model_of_yes_and_no_takes_other_ways_to_say_so():
    table = BASE.join(FLAGS.map(("no", "yes").__getitem__))
    preparer = TablePreparer().fit(table)
    for other in FLAGS, FLAGS.astype(float):
        np.testing.assert_array_equal(preparer.transform(BASE.join(other)), prepared(table))
    assert preparer.inverse_transform(prepared(table)).f3.tolist() == table.f3.tolist()


RANKS = pd.DataFrame(RANDOM.integers(5, size=(400, 3)), columns=["price", "speed", "staff"])
RANKS["staff"] = RANKS.staff.replace(2, 3)  # A step that nobody took.


@pytest.mark.parametrize(
    "words",
    [
        AGREE,
        ["disagree strongly", "disagree a little", "NEUTRAL", "agree a little", "agree strongly"],
        ["Very dissatisfied", "Dissatisfied", "Neutral", "Satisfied", "Very satisfied"],
        ["Not at all likely", "Not very likely", "Somewhat likely", "Likely", "Extremely likely"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Poor", "Fair", "Good", "Very good", "Excellent"],
        ["1 - Very low", "2", "3", "4", "5 - Very high"],
        ["1 - Nothing like me", "2", "3", "4", "5 - Just like me"],
        [f"{answer} ({at + 1})" for at, answer in enumerate(AGREE)],
    ],
    ids=lambda words: words[0],
)
@pytest.mark.parametrize("first", [0, 1])
def test_the_usual_words_count_as_their_ranks(words, first):
    typed = through_a_file(BASE.join(RANKS.map(words.__getitem__)))
    np.testing.assert_array_equal(
        prepared(typed), prepared(through_a_file(BASE.join(RANKS + first)))
    )


def test_an_ordered_categorical_counts_as_its_ranks_from_a_frame_and_from_parquet():
    order = ["tin", "bronze", "silver", "gold", "diamond"]
    table = RANKS.apply(pd.Categorical.from_codes, categories=order, ordered=True).join(BASE)
    table.to_parquet("in.parquet", row_group_size=50)
    for typed in table, read_table("in.parquet"):
        np.testing.assert_array_equal(prepared(typed), prepared(RANKS.join(BASE)))
    picked = ColumnPicker().fit_transform(table)
    assert picked.price.tolist() == (RANKS.price + 1).tolist()


def test_dont_know_is_no_step_and_a_profile_speaks_in_the_words():
    table = pd.DataFrame({"a": AGREE[:2] * 20 + AGREE[3:] * 10 + ["Don't know"] * 5})
    model = make_pipeline(TablePreparer(), KMeans(2)).fit(table.assign(b=table.a))
    described = profile(model, table.assign(b=table.a))
    assert described["size"].tolist() == [40, 20, 5] and described.a[1] in AGREE[3:]


@pytest.mark.parametrize(
    ("words", "ordered"),
    [
        (["Under 18", "18-24", "25-34", "35+"], True),
        (["1", "2", "3+"], True),
        (["north", "low", "high"], False),
        (["1 - North", "2 - South", "3 - East"], False),
        (["2-1", "3-0", "1-1"], False),
    ],
)
def test_only_what_has_an_order_is_ranked(words, ordered):
    role = TablePreparer().fit(pd.DataFrame({"answer": words * 30})).roles_[0]
    assert list(role.labels.values()) == (words if ordered else [])


@pytest.mark.parametrize("codes", [(98, 99), (77, 88, 99), (-9, -8), (997, 998)])
@pytest.mark.parametrize("steps", [(1, 7), (0, 2), (1, 4)])
def test_a_surveys_codes_are_missing(codes, steps):
    item = np.r_[RANDOM.integers(*steps, 400 - 12 * len(codes)), codes * 12]
    clean = BASE.assign(item=np.where(np.isin(item, codes), np.nan, item))
    np.testing.assert_array_equal(prepared(BASE.assign(item=item)), prepared(clean))


def test_98_and_99_among_ages_are_ages():
    table = pd.DataFrame({"age": [*range(60, 100), 98, 99]})
    assert TablePreparer(columns="age").fit(table).roles_[0].missing_codes == ()


@pytest.mark.parametrize("method", ["kmeans", "dbik"])
def test_declared_codes_and_words_are_missing_in_fit_and_predict(method):
    clean = BASE.assign(item=RANKS.price.astype(object), shop=list("abcd") * 100)
    coded = clean.copy()
    coded.loc[:30, "item"], coded.loc[31:60, "item"], coded.loc[50:90, "shop"] = 8, "Refused", "8"
    clean.loc[:60, "item"], clean.loc[50:90, "shop"] = None, None
    expected = labels(clean, "--method", method).tolist()
    found = labels(coded, "--method", method, "--missing", "8,refused", "--save", "m.dm")
    run("predict", "m.dm", "in.csv", "-o", "again.csv")
    assert found.tolist() == expected == pd.read_csv("again.csv").cluster.tolist()
    given = prepared(coded, missing=[8, "refused"])
    np.testing.assert_array_equal(given, prepared(clean.infer_objects()))


@pytest.mark.parametrize("names", [["wing", "other"], ["x", "y"], ["day1", "day2"]])
def test_typos_do_not_mute_a_column(names):
    y = np.arange(200) % 2
    table = pd.DataFrame(RANDOM.normal([190, 200], [2, 9], (200, 2)), columns=names)
    table[names[0]] += 25 * y
    clean = prepared(table)
    table.iloc[[3, 7], 0] = 5000, -132
    np.testing.assert_allclose(prepared(table)[10:], clean[10:], atol=0.05)
    assert same_partition(KMeans(2).fit_predict(prepared(table))[10:], y[10:])


@pytest.mark.parametrize("width", [2, 4, 8])
def test_far_groups_stay_apart(width):
    X = np.random.default_rng(1).normal(size=(5040, width))
    X[5000:5020, 0] += 15
    X[5020:, 0] += 60
    table = pd.DataFrame(X * 10 ** np.arange(width), columns=list("abcdefgh")[:width])
    found = labels(table, "--method", "dbscan")
    modes = [part.mode()[0] for part in (found[:5000], found[5000:5020], found[5020:])]
    assert len(set(modes) - {-1}) == 3
    assert abs(prepared(table)[:5000, 0].std() - 1) < 0.01


def test_tails_keep_their_order_and_can_be_undone():
    table = pd.DataFrame({"v": np.r_[-1e6, np.linspace(-2, 2, 300), 15, 60, 1e9]})
    preparer = TablePreparer().fit(table)
    matrix = preparer.transform(table)
    assert (np.diff(matrix[:, 0]) > 0).all() and abs(matrix).max() < 30
    np.testing.assert_allclose(preparer.inverse_transform(matrix), table, atol=1e-9)


def test_no_column_of_a_series_outweighs_another_column():
    y, rare = np.arange(400) % 2, RANDOM.choice([1, 2, 3, 5], (400, 4), p=[0.97, 0.01, 0.01, 0.01])
    table = pd.DataFrame(rare).add_prefix("cc").assign(cc4=RANDOM.choice([1, 1, 2, 4, 5], 400))
    table = table.assign(spend=RANDOM.normal(100 + 60 * y, 5), visits=RANDOM.normal(4 + 7 * y))
    assert prepared(table).std(axis=0).max() < 1.001
    assert same_partition(labels(table, "-k", 2), y)


PANEL, PEAKED = np.tile(np.arange(2015, 2023), 50), RANDOM.binomial(30, 0.7, 400) + 1990
SHUFFLED = RANDOM.permutation(400) + 1.0
CODES = RANDOM.choice(np.arange(1_100_000, 5_300_000), 400, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("Year", PANEL, "left out"),
        ("fiscal_year", PANEL, "left out"),
        ("Año", PANEL, "left out"),
        ("year_built", PANEL, "number"),
        ("year", PEAKED, "number"),
        ("cod_municipio", CODES, "left out"),
        ("cod_municipio", CODES[:50].repeat(8), "left out"),
        ("FIPS", CODES[:50].repeat(8) // 100, "left out"),
        ("region_code", PANEL - 2014, "category"),
        ("lines_of_code", CODES // 9999, "number"),
        ("population", CODES, "number"),
        ("Ease of Trade", SHUFFLED, "number"),
        ("Rank", SHUFFLED, "number"),
        ("competitiveness", np.where(SHUFFLED > 390, np.nan, SHUFFLED), "number"),
        ("Respondent", SHUFFLED, "left out"),
        ("Respondent", np.where(SHUFFLED == 7, np.nan, SHUFFLED), "left out"),
        ("Unnamed: 0", SHUFFLED, "left out"),
        ("Sr. No.", SHUFFLED, "left out"),
    ],
)
def test_years_codes_and_counts_of_rows_are_told_from_measurements(name, values, kind):
    table = BASE.assign(**{name: values})
    assert TablePreparer().fit(table).roles_[2].kind == kind
    assert name in TablePreparer(columns=["age", name]).fit(table).columns_


def priced(form, factor=1):
    return BASE.assign(mass=[form.format(round(age * factor)) for age in BASE.age])


@pytest.mark.parametrize("method", ["kmeans", "dbik"])
@pytest.mark.parametrize(
    ("fitted", "given", "units"),
    [("{} kg", "{} g", ("kg", "g")), ("${}", "¥{}", ("$", "¥")), ("{}%", "{} €", ("%", "€"))],
)
def test_a_model_refuses_another_unit(method, fitted, given, units):
    labels(priced(fitted), "--method", method, "--save", "m.dm")
    priced(given, 1000).rename(columns=str.upper).to_csv("new.csv", index=False)
    commands = [("predict", "m.dm", "new.csv", "-o", "new-out.csv")]
    commands += [("stream", "new.csv", "--state", "m.dm")] * (method == "dbik")
    for command in commands:
        message = refusal(*command)
        assert f"is in {units[1]}," in message and f"numbers in {units[0]};" in message


def test_a_unit_may_be_spelled_otherwise_or_left_off():
    preparer = TablePreparer().fit(through_a_file(priced("{} kg")))
    expected = prepared(through_a_file(priced("{}")))
    for form in "{}KG", "{} kilos", "{}":
        np.testing.assert_array_equal(preparer.transform(through_a_file(priced(form))), expected)
    with pytest.raises(InputError, match=r"in lb, .* in kg"):
        preparer.transform(through_a_file(priced("{} lb"))[:5])


@pytest.mark.parametrize(
    ("usual", "odd"), [("${}", "¥7500"), ("{} kg", "700 g"), ("{} s", "3 min")]
)
@pytest.mark.parametrize("count", [1, 150])
def test_a_column_in_two_units_is_refused_unless_it_is_ignored(usual, odd, count):
    table = priced(usual)
    table.loc[400 - count :, "mass"] = odd
    table.to_csv("in.csv", index=False)
    message = refusal("fit", "in.csv")
    assert f"line {402 - count}, column 'mass': '{odd}'" in message
    assert f"others are in {usual.strip('{} ')};" in message
    assert facts("fit", "in.csv", "--ignore", "mass")["columns"] == ["age", "spend"]


def test_files_in_two_units_are_refused():
    priced("${}").to_csv("a.csv", index=False), priced("£{}").to_csv("b.csv", index=False)
    assert "in $ and in £" in refusal("fit", "a.csv", "b.csv")


@pytest.mark.parametrize(
    "names", [[f"h{n:02}" for n in range(24)], list("abcdefghijklmnopqrstuvwx")]
)
def test_under_the_cosine_curves_go_by_shape(names):
    y, hours = np.arange(400) % 4, np.arange(24)
    shapes = 0.2 + np.exp(-((hours - np.array([[3], [8], [13], [19]])) ** 2) / 8)
    curves = shapes[y] * RANDOM.lognormal(0, 1.2, (400, 1)) * RANDOM.normal(1, 0.05, (400, 24))
    table = pd.DataFrame(curves, columns=names)
    found = labels(table, "--metric", "cosine")
    assert adjusted_rand_score(y, found) == 1
    assert found.tolist() == labels(table, "--metric", "cosine", "--scale", "none").tolist()


def test_under_the_cosine_columns_in_different_units_are_still_standardised():
    np.testing.assert_array_equal(prepared(BASE, scale="cosine"), prepared(BASE))


@pytest.mark.parametrize(
    "words",
    [
        ["None", "Mild", "Moderate", "Severe", "Very severe"],
        ["Not at all", "Slightly", "Moderate", "Very", "Extremely"],
        ["Very low", "Low", "Moderate", "High", "Very high"],
        ["None", "A little", "Some", "Quite a bit", "A lot"],
        ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"],
    ],
    ids=lambda words: words[1],
)
def test_words_that_stand_alone_are_put_in_order(words):
    role = TablePreparer().fit(BASE.assign(item=words * 80)).roles_[-1]
    assert list(role.labels.values()) == words


@pytest.mark.parametrize(("share", "count"), [(0.15, 5), (0.5, 3)])
def test_flags_that_agree_show_their_groups_beside_noise(share, count):
    random = np.random.default_rng(1)
    truth = random.random(400) < share
    flags = pd.DataFrame(truth[:, None] ^ (random.random((400, count)) < 0.02)).add_prefix("f")
    found = KMeans(2).fit_predict(prepared(BASE.join(flags)))
    assert adjusted_rand_score(truth, found) > 0.95


def test_a_lone_flag_does_not_outweigh_groups():
    truth = np.arange(400) % 3
    table = BASE.assign(age=BASE.age + 60 * (truth == 1), spend=BASE.spend + 1300 * (truth == 2))
    found = KMeans(3).fit_predict(prepared(table.assign(flag=FLAGS.f2)))
    assert adjusted_rand_score(truth, found) > 0.95


def test_two_categories_lie_as_far_apart_among_three_as_in_a_flag():
    rows = prepared(pd.DataFrame({"kind": list("abc") * 10}))
    assert np.linalg.norm(rows[0] - rows[1]) == pytest.approx(1.25)


@pytest.mark.parametrize("tick", ["Yes", "Y", 1])
def test_a_yes_or_a_blank_is_a_flag_unless_nearly_all_say_yes(tick):
    table = BASE.assign(f2=FLAGS.f2.map({True: tick}), f3=np.where(np.arange(400) % 50, tick, None))
    expected = prepared(through_a_file(BASE.join(FLAGS.f2)))
    np.testing.assert_array_equal(prepared(through_a_file(table)), expected)


def test_spellings_of_yes_and_no_may_mix_and_a_non_answer_is_a_gap():
    typed = [("no", "yes", "N", "Y")[flag + 2 * (at % 2)] for at, flag in enumerate(FLAGS.f2)]
    typed[:9] = ["Don't know"] * 9
    expected = prepared(BASE.assign(f2=FLAGS.f2.astype(float).mask(BASE.index < 9)))
    np.testing.assert_array_equal(prepared(BASE.assign(f2=typed)), expected)


def test_an_empty_box_does_not_make_an_empty_row_known():
    table = BASE.assign(member=FLAGS.f2.map({True: "x"}))
    table[:20] = np.nan
    assert (prepared(table).known == (table.index >= 20)).all()
    assert ColumnPicker().fit_transform(table)[:20].isna().all(axis=None)


@pytest.mark.parametrize(
    ("steps", "codes", "missing"),
    [
        (range(1, 6), [8, 9] * 5, True),
        (range(1, 6), [-1, -2] * 5, True),
        (range(1, 6), [-7, -8, -9] * 5, True),
        (range(2), [9] * 5, True),
        (range(5), [-1, -2] * 5, False),
        (range(1, 8), [8, 9] * 5, False),
        (range(1, 4), [7, 8, 9] * 5, False),
        (range(1, 4), [8, 9] * 80, False),
        (range(5), [9], False),
    ],
)
def test_small_codes_are_missing_only_where_they_stand_off_a_short_scale(steps, codes, missing):
    item = np.resize(steps, 400)
    item[: len(codes)] = codes
    role = TablePreparer().fit(BASE.assign(item=item)).roles_[-1]
    assert set(role.missing_codes) == set(codes * missing)


def test_an_amount_whose_name_only_hints_at_a_code_is_kept():
    table = BASE.assign(cd_balance=np.arange(400) % 97 * 50 + 2000)
    assert "cd_balance" in TablePreparer().fit(table).columns_


@pytest.mark.parametrize("names", [[f"h{n}" for n in range(12)], list("abcdefghijkl")], ids=len)
def test_under_the_cosine_a_column_of_another_unit_is_left_out(names):
    random, truth = np.random.default_rng(2), np.arange(400) % 3
    shapes = 0.3 + (np.arange(12) // 4 == truth[:, None]) + random.random((400, 12)) / 9
    table = pd.DataFrame(shapes * random.lognormal(0, 1, (400, 1)), columns=names)
    table = table.assign(area=random.uniform(400, 2000, 400), tariff=["day", "night"] * 200)
    assert same_partition(labels(table, "--metric", "cosine", "-k", 3).to_numpy(), truth)


@pytest.mark.parametrize(
    "units", [("JPY", "CNY"), ("MB", "Mb"), ("mW", "MW"), ("psi", "bar"), ("SEK", "NOK")], ids=str
)
def test_units_that_look_alike_are_told_apart(units):
    table = BASE.assign(size=[f"{n}.5 {units[n > 300]}" for n in range(400)])
    with pytest.raises(InputError, match=f"{units[1]}.*{units[0]}"):
        through_a_file(table)
