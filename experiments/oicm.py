"""Liu, Kang, Hou, Wang and Liu: OICM on UCI sets and Gaussian blobs, against its baselines."""

import numpy as np
import pandas as pd

from benchmarks.harness import data_file, print_header, print_row, public_rows
from densemeans import KMeans, compare
from densemeans.neighbors.pairs import mean_distance, tile_points
from densemeans.seeding.coupling import unit_box

# The set, k, and the accuracy and iterations that the paper reports.
REPORTED = [
    ("iris", 2, 0.98, 3),
    ("iris", 3, 0.8733, 2),
    ("liver", 2, 0.5507, 7),
    ("pima", 2, 0.6602, 15),
]
BASELINES = ["oicm", "cao", "global", "modified-global", "random"]
# The paper gives its two sets' sizes and iterations, but its text has no means: these are ours.
GAUSSIAN = {"2 × 500": ([[0, 0], [5, 4]], 500, 2), "3 × 300": ([[0, 0], [6, 0], [3, 5]], 300, 3)}


def run(data, out):
    gaussian_sets(out)
    sets = {name: public_rows(data, f"uci/{name}") for name, *_ in REPORTED}
    print()
    print_header("Data", "k", "ε", "Rows", "J", "Accuracy", "Paper's", "Iterations", "Paper's")
    for name, k, accuracy, n_iter in REPORTED:
        X, y = sets[name], pd.read_csv(data_file(data, f"uci/{name}"))["class"]
        y = y == "Iris-setosa" if y.nunique() > k else y
        found = compare(X, k, "oicm", y).iloc[0]
        starts = KMeans(k, init="oicm").fit(X).initial_centers_
        rows = ", ".join(str((center == X).all(1).argmax()) for center in starts)
        epsilon = mean_distance(tile_points(unit_box(X), np.ones(len(X))), None)
        figures = f"{found.inertia:.4f}", f"{found.accuracy:.2%}", f"{accuracy:.2%}"
        print_row([name, k, f"{epsilon:.4f}", rows, *figures, f"{found.n_iter:g}", n_iter])
    print("\nGap to the lowest J, iterations and time:\n")
    print_header("Data", "k", *BASELINES)
    for name, k, *_ in REPORTED:
        table = compare(sets[name], k, BASELINES).itertuples()
        cells = [f"{r.gap:.3%}, {r.n_iter:g}, {r.total_time * 1e3:.1f} ms" for r in table]
        print_row([name, k, *cells])


def gaussian_sets(out):
    from matplotlib.figure import Figure

    figure = Figure((9, 4.2), layout="constrained")
    print_header("Synthetic set", "OICM's iterations", "Paper's", "Random starts' (mean of ten)")
    for axes, (name, (means, size, reported)) in zip(
        figure.subplots(1, 2), GAUSSIAN.items(), strict=True
    ):
        X = np.random.default_rng(0).normal(np.repeat(means, size, axis=0))
        model = KMeans(len(means), init="oicm", tol=0).fit(X)
        print_row([name, model.n_iter_, reported, compare(X, len(means), "random").n_iter.item()])
        colors = np.array(["#a6cee3", "#b2df8a", "#fdbf6f"])[model.labels_]
        axes.scatter(*X.T, s=7, c=colors, linewidths=0)
        axes.scatter(
            *model.initial_centers_.T, s=170, c="#d62728", marker="*", label="First centres"
        )
        axes.scatter(*model.cluster_centers_.T, s=110, c="black", marker="+", label="Final centres")
        axes.set(title=f"{name} points: {model.n_iter_} iterations", aspect="equal")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(out / "seeding-oicm.png", dpi=100)
