"""Xiong, Chen and Zhang 2011: max-product against max-min and random starts."""

import pandas as pd

from benchmarks.harness import data_file, print_header, print_row, public_rows
from densemeans import KMeans, compare

# The paper's experiments are not in the text that we have, so these sets are our choice.
SETS = [f"uci/{name}" for name in ("iris", "wine", "glass", "segmentation")]
SETS += [f"sipu/{name}" for name in ("s1", "s3", "a1", "d31", "r15", "dim032", "unbalance")]
METHODS = ["max-product", "max-min", "random"]


def run(data, out):
    print("Gap to the default's J, iterations and accuracy:\n")
    print_header("Data", "k", *METHODS)
    for name in SETS:
        X, y = public_rows(data, name), pd.read_csv(data_file(data, name))["class"]
        reference = KMeans(y.nunique(), tol=0).fit(X).inertia_
        table = compare(X, y.nunique(), METHODS, y, reference=reference).itertuples()
        cells = [f"{r.gap:z.1%}, {r.n_iter:g}, {r.accuracy:.1%}" for r in table]
        print_row([name.partition("/")[2], y.nunique(), *cells])
    draw_starts(data, out)


def draw_starts(data, out):
    from matplotlib.figure import Figure

    figure = Figure((10, 6.4), layout="constrained")
    for line, (name, k) in zip(figure.subplots(2, 3), [("s1", 15), ("unbalance", 8)], strict=True):
        X = public_rows(data, f"sipu/{name}")
        for axes, method in zip(line, ["max-product", "max-min", "oicm"], strict=True):
            axes.scatter(*X.T, s=3, c="#9db4c8", linewidths=0)
            starts = KMeans(k, init=method).fit(X).initial_centers_
            axes.scatter(*starts.T, s=70, c="#d62728", marker="*")
            axes.set(title=f"{method} on {name}", xticks=[], yticks=[])
    figure.savefig(out / "seeding-max-product.png", dpi=100)
