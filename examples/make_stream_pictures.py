"""Draw the pictures of docs/streams.md from synthetic rows. Give the folder to write to."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from densemeans import DBIKMeans, IKMeans

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
dots = {"s": 5, "cmap": "tab10", "vmin": -0.5, "vmax": 9.5, "linewidths": 0}

moons = make_moons(3000, noise=0.06, random_state=0)[0]
X = np.r_[moons, rng.normal([3, 0.7], 0.17, (900, 2)), rng.normal([3.2, 0], 0.17, (900, 2))]
figure, axes = plt.subplots(1, 2, figsize=(9, 2.9), layout="constrained")
for axis, model in zip(axes, (DBIKMeans(), IKMeans(4)), strict=True):
    axis.scatter(*X.T, c=model.fit_predict(X), **dots)
    axis.set(title=f"{model!r}: {model.n_clusters_} clusters", xticks=[], yticks=[])
figure.savefig(folder / "streams-shapes.png", dpi=100)

X = make_moons(8000, noise=0.06, random_state=0)[0]
late = 5000 + rng.choice(3000, 200, replace=False)
X[late] = rng.normal([2, 1.2], 0.06, (200, 2))
seen = DBIKMeans().observe(X)[2000:]
figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 2.9), layout="constrained", width_ratios=[2, 3]
)
left.scatter(*X[2000:].T, c=seen.cluster, **dots)
left.set(title="Cluster given on arrival", xticks=[], yticks=[])
right.scatter(seen.index, seen.anomaly, c=seen.cluster, **dots)
right.set(title="A third source starts at row 5,000", xlabel="row", ylabel="anomaly")
figure.savefig(folder / "streams-new-cluster.png", dpi=100)
