import numpy as np
import pandas as pd
import pytest

from densemeans import InputError, read_table
from densemeans.tables.reading import Table

random = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "region": ["East"] + ["North"] * 6 + ["South"] * 7,
        "shop": [f"shop {n}" for n in range(14)],
        "sales": random.uniform(10, 900, 14).round(2),
        "staff": random.integers(1, 30, 14).astype(float),
    }
)


def sums(rows, **label):
    return pd.DataFrame([{**label, **rows[["sales", "staff"]].sum().round(2)}])


def with_subtotals(label):
    groups = SALES.groupby("region")
    return pd.concat(p for n, rows in groups for p in (rows, sums(rows, region=label.format(n))))


def saved(table, path):
    (table.to_csv if path.suffix == ".csv" else table.to_excel)(path, index=False)
    return path


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Subtotal", None])
def test_sums_of_other_rows_are_skipped_and_named(tmp_path, name, label):
    rows = pd.concat([with_subtotals(label) if label else SALES, sums(SALES)])
    table = Table(saved(rows, tmp_path / name))
    assert table.frame.astype(object).equals(SALES.astype(object))
    assert ("3 and 3 more skipped" if label else "16 skipped") in table.notes[-1]


def test_rows_stay_unless_the_arithmetic_holds(tmp_path):
    cereals = SALES.replace({"shop 5": "Total Bran", "shop 13": None})
    by_sex = with_subtotals("Total")[:-1]
    twins = pd.DataFrame({"name": ["Oats", "Total Oats", "Rye"], "fat": [2, 2, 3]})
    counts = pd.DataFrame({"n": [1, 1, 1, 1, 1, 5]})
    for table in cereals, by_sex, twins, counts:
        assert len(read_table(saved(table, tmp_path / "t.csv"))) == len(table)


def test_a_fault_below_a_subtotal_keeps_its_line(tmp_path):
    rows = with_subtotals("{} Total").astype({"staff": object}).reset_index(drop=True)
    rows.loc[12, "staff"] = "lots"
    with pytest.raises(InputError, match="line 14, column 'staff'"):
        read_table(saved(rows, tmp_path / "t.csv"))
