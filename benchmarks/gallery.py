"""Draw docs/images/groups.png: `python -m benchmarks.gallery DIR`, with the public data sets."""

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.suites.groups import labelled_sets, methods, score
from densemeans import AutoCluster

SETS = [
    "other_chameleon_t7_10k",
    "wut_labirynth",
    "spiral",
    "d31",
    "s3",
    "compound",
    "wut_graph",
    "wut_olympic",
]
PEERS = "fast_hdbscan, clusters of 15", "Genie, given k", "`KMeans`, given k"


def main(data):
    warnings.simplefilter("ignore")
    figure, axes = plt.subplots(1 + len(PEERS), len(SETS), figsize=(16, 8.4), layout="constrained")
    for family, _, name, table, X, truths in labelled_sets(data):
        if family != "Shapes":
            break
        if name not in SETS:
            continue
        model, peers = AutoCluster().fit(X), methods(family, table, X, truths[0].max() + 1)
        found = {"AutoCluster": model.labels_} | {peer: peers[peer]() for peer in PEERS}
        for panel, (method, labels) in zip(axes[:, SETS.index(name)], found.items(), strict=True):
            colours = plt.colormaps["tab20"]((labels * 2 + labels // 10) % 20)
            colours[labels < 0] = 0.85, 0.85, 0.85, 1
            panel.scatter(*X.T[:2], c=colours, s=np.clip(5000 / len(X), 1.5, 9), linewidths=0)
            verdict = f", {model.verdict_}" * (method == "AutoCluster")
            panel.set(xticks=[], yticks=[], xlabel=f"{score(X, labels, truths):.2f}{verdict}")
            if name == SETS[0]:
                panel.set_ylabel(method.replace("`", ""))
    figure.savefig(Path(__file__).parents[1] / "docs/images/groups.png", dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
