"""Draw docs/images/groups.png from generated inputs: `python -m benchmarks.gallery`."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import generated
from benchmarks.suites.groups import methods, score
from densemeans import AutoCluster

# The first of each kind, whatever came of them.
SETS = [("figures", seed) for seed in range(3)] + [
    (kind, 0) for kind in ("drawn", "crowds", "ellipses", "windings", "lumpy")
]
PEERS = "fast_hdbscan, clusters of 15", "Genie, given k", "`KMeans`, given k"


def main():
    warnings.simplefilter("ignore")
    figure, axes = plt.subplots(1 + len(PEERS), len(SETS), figsize=(16, 8.4), layout="constrained")
    for column, (kind, seed) in enumerate(SETS):
        X, truth = getattr(generated, kind)(np.random.default_rng([200, seed]))
        truths = [truth]
        model, peers = AutoCluster().fit(X), methods("Shapes", X, X, truths[0].max() + 1)
        found = {"AutoCluster": model.labels_} | {peer: peers[peer]() for peer in PEERS}
        for panel, (method, labels) in zip(axes[:, column], found.items(), strict=True):
            colours = plt.colormaps["tab20"]((labels * 2 + labels // 10) % 20)
            colours[labels < 0] = 0.85, 0.85, 0.85, 1
            panel.scatter(*X.T[:2], c=colours, s=np.clip(5000 / len(X), 1.5, 9), linewidths=0)
            verdict = f", {model.verdict_}" * (method == "AutoCluster")
            panel.set(xticks=[], yticks=[], xlabel=f"{score(X, labels, truths):.2f}{verdict}")
            if not column:
                panel.set_ylabel(method.replace("`", ""))
    figure.savefig(Path(__file__).parents[1] / "docs/images/groups.png", dpi=90)


if __name__ == "__main__":
    main()
