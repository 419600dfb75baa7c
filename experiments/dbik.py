"""Si 2016: detection and false alarms on KDD Cup 99, and time, for DBIK-means and IK-means."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness import data_file, duration, print_header, print_row
from densemeans import DBIKMeans, IKMeans

METHODS = {"DBIK-means": DBIKMeans, "IK-means": IKMeans}
FAMILIES = {"DoS": ["dos"], "Probing": ["probe"], "R2L": ["r2l"]}
FAMILIES["All attacks"] = ["dos", "probe", "r2l", "u2r"]
TRAIN, TEST, DRAWS = 25_000, 60_000, 5


def connections(data: Path | None, name: str = "kddcup99_10pct") -> tuple[pd.DataFrame, pd.Series]:
    """The records, and each one's family of attack or "normal"."""
    table = pd.read_csv(data_file(data, f"mixed/{name}"), engine="pyarrow")
    families = pd.read_csv(data_file(data, "mixed/kddcup99_attack_types"), index_col="attack")
    return table, table.pop("class").map(families["class"]).fillna("normal")


def detection(predicted: np.ndarray, truth: pd.Series) -> list[float]:
    """The share of each family given any attack label, and then that of the normal rows."""
    alarms = predicted != "normal"
    return [alarms[truth.isin(kinds)].mean() for kinds in (*FAMILIES.values(), ["normal"])]


def separation(scores: np.ndarray, truth: pd.Series) -> list[float]:
    """The AUC of each family against the normal rows."""
    chosen = (truth.isin([*kinds, "normal"]) for kinds in FAMILIES.values())
    return [roc_auc_score(truth[rows] != "normal", -scores[rows]) for rows in chosen]


def run(data: Path | None, out: Path) -> None:
    table, kinds = connections(data)
    later, later_kinds = connections(data, "kddcup99_corrected")
    rates: dict[tuple[str, str], list] = {}
    areas: dict[tuple[str, str], list] = {}
    for draw in range(DRAWS):
        rng = np.random.default_rng(draw)
        order = rng.permutation(len(table))
        train, test, rest = np.split(order, [TRAIN, TRAIN + TEST])
        X, y, known = table.iloc[test], kinds.iloc[test], table.iloc[train]
        normal = table.iloc[rest[kinds.iloc[rest] == "normal"][:TRAIN]]
        others = rng.choice(len(later), TEST, replace=False)
        for name, method in METHODS.items():
            model = method().fit(known, kinds.iloc[train])
            streamed = method().partial_fit(known, kinds.iloc[train])
            for case, predicted, truth in (
                ("`fit`", model.classify(X), y),
                ("`partial_fit`", streamed.classify(X), y),
                (
                    "`fit`, corrected set",
                    model.classify(later.iloc[others]),
                    later_kinds.iloc[others],
                ),
            ):
                rates.setdefault((name, case), []).append(detection(predicted, truth))
            for case, fitted in ("normal rows", method().fit(normal)), ("all rows", model):
                areas.setdefault((name, case), []).append(separation(fitted.score_samples(X), y))
    print(f"Mean (range) of {DRAWS} draws of {TRAIN:,} rows to train and {TEST:,} to test.\n")
    _print_table(rates, "{:.2%}", "Training", *FAMILIES, "False alarms")
    _print_table(areas, "{:.3f}", "AUC without labels, trained on", *FAMILIES)
    _print_times(table.iloc[order])


def _print_table(results: dict[tuple[str, str], list], form: str, *titles: str) -> None:
    print_header("Method", *titles)
    for case, draws in results.items():
        spans = ((d.mean(), d.min(), d.max()) for d in np.transpose(draws))
        print_row([*case, *(f"{form} ({form} to {form})".format(*span) for span in spans)])
    print()


def _print_times(table: pd.DataFrame) -> None:
    print_header("Rows streamed", *METHODS)
    for count in range(10_000, TEST + 1, 10_000):
        rows = table.iloc[:count]
        best = (min(_seconds(method, rows) for _ in range(3)) for method in METHODS.values())
        print_row([f"{count:,}", *map(duration, best)])


def _seconds(method: type, rows: pd.DataFrame) -> float:
    start = time.perf_counter()
    method().partial_fit(rows)
    return time.perf_counter() - start
