"""How well clusters agree with known classes."""

from typing import Any

import numpy as np
import pandas as pd

from densemeans.engine.rows import Array
from densemeans.errors import InputError


def class_codes(y: Any, n_rows: int) -> Array:
    """Classes of any type as numbers from 0, with -1 where the class is missing."""
    values = np.asarray(y, dtype=object)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"y has shape {values.shape}; give one class for each of the {n_rows} rows"
        )
    codes, classes = pd.factorize(values.ravel())
    if not len(classes):
        raise InputError("every true class is missing; give the class of at least one row")
    return codes


def agreement(classes: Array, labels: Array) -> dict[str, float]:
    """Accuracy under the best one-to-one matching, NMI, and the Rand and adjusted Rand indices.

    Rows of class -1 are left out. A row labelled -1 is noise: wrong for the accuracy, and one more
    group for the other three.
    """
    from scipy.optimize import linear_sum_assignment
    from sklearn import metrics

    classes, labels = classes[classes >= 0], labels[classes >= 0]
    counts = metrics.cluster.contingency_matrix(classes, labels)[:, np.unique(labels) >= 0]
    return {
        "accuracy": counts[linear_sum_assignment(counts, maximize=True)].sum() / len(classes),
        "nmi": metrics.normalized_mutual_info_score(classes, labels),
        "rand": metrics.rand_score(classes, labels),
        "adjusted_rand": metrics.adjusted_rand_score(classes, labels),
    }
