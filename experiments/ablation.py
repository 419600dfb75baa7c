"""What each stage of `AutoCluster` is worth, on generated inputs from seeds that tuned nothing."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks import generated
from benchmarks.harness import print_header, print_row
from benchmarks.suites.groups import score
from densemeans import AutoCluster, TablePreparer

FAMILIES = [
    "figures",
    "drawn",
    "windings",
    "crowds",
    "ellipses",
    "latent_classes",
    "topics",
    "padded",
]
COUNT = 20
# What stands in for each stage when it is left out.
WITHOUT = {
    "Nothing": {},
    "Ignoring columns": {"selection.scene.telling_columns": lambda X, _: np.ones(X.shape[1], bool)},
    "Spreading steps": {"selection.scene._spread_steps": lambda X: (X, np.zeros(X.shape[1]))},
    "Even spacing": {"neighbors.graph._scatter": lambda *_: 1.0},
    "Following curves": {"neighbors.graph.alignments": lambda *_: 1.0},
    "Gaussians": {"selection.groups._explained": lambda *_: None},
    "Segments competing": {"selection.groups._FLAT": 1e3, "selection.groups._SOLID": 2e3},
    "K-means for topics": {"selection.groups._topics": lambda *_: None},
}


def inputs(family):
    for seed in range(COUNT):
        X, y = getattr(generated, family)(np.random.default_rng([71, FAMILIES.index(family), seed]))
        yield TablePreparer().fit_transform(X) if family == "latent_classes" else X, y


def mean_score(family):
    model = AutoCluster(metric="cosine" if family == "topics" else "euclidean")
    return np.mean([score(X, model.fit_predict(X), [y]) for X, y in inputs(family)])


def run(data, out):
    print_header("Left out", *(family.replace("_", " ") for family in FAMILIES))
    for stage, changes in WITHOUT.items():
        with ExitStack() as stack:
            for name, value in changes.items():
                stack.enter_context(patch(f"densemeans.{name}", value))
            print_row([stage, *(f"{mean_score(family):.2f}" for family in FAMILIES)])
