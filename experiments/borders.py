"""Fitting the coefficients of the border test, on generated inputs alone."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import generated
from densemeans import TablePreparer
from densemeans.density.merging import parted_groups
from densemeans.engine.rows import ArrayRows
from densemeans.geometry.hashes import locate_rows
from densemeans.selection.scene import draw_scene

COUNTS = {"figures": 120, "blobs": 100, "windings": 150, "drawn": 60, "latent_classes": 60}


def inputs():
    """Rows, their groups, and a weight. Inputs without groups count double."""
    for family, (name, count) in enumerate(COUNTS.items()):
        for seed in range(count):
            X, y = getattr(generated, name)(np.random.default_rng([11, family, seed]))
            yield TablePreparer().fit_transform(X) if name == "latent_classes" else X, y, 1
    for family, kind in enumerate(generated.NULLS):
        for seed in range(40 if kind == "curve" else 20):
            table = generated.no_groups(np.random.default_rng([13, family, seed]), kind, 4000)
            yield TablePreparer().fit_transform(table), np.zeros(len(table), int), 2


def examples(X, y, weight):
    """Every border that is met while the true groups decide which ones stay."""
    rows, found = ArrayRows(np.asarray(X)), []
    scene = draw_scene(rows)
    truth = y[locate_rows(rows, scene.sample.values)][scene.sources] + 1

    def parts(border):
        sides = np.split(truth[border.order], [border.before])
        votes = [np.bincount(side, minlength=2)[1:] / len(side) for side in sides]
        real = votes[0].argmax() != votes[1].argmax() and min(map(max, votes)) > 0.5
        stake = (len(sides[0]) * len(sides[1])) ** 0.25 / len(truth) ** 0.5
        found.append([real, weight * stake, *border.signs[1:]])
        return real

    if not scene.unrelated:
        parted_groups(scene.graph, parts)
    return found


def run(data, out):
    table = np.array([example for case in inputs() for example in examples(*case)])
    model = LogisticRegression(C=30).fit(table[:, 2:], table[:, 0], table[:, 1])
    print(f"{len(table):,} borders, of which {table[:, 0].sum():,.0f} are real")
    print("COEFFICIENTS =", np.append(model.intercept_, model.coef_).round(2).tolist())
