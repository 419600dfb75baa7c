"""Checking that a model is whole, before compiled code that trusts its shapes can see it."""

from typing import Any

import numpy as np

from densemeans.storage.classes import name_of


def check_model(model: Any) -> None:
    """Raise ValueError unless this is a fitted estimator, alone or after fitted preparers."""
    steps = [step for _, step in model.steps] if name_of(type(model)) == "Pipeline" else [model]
    if not steps or not hasattr(steps[-1], "fit_predict"):
        raise ValueError("it does not end in a clustering estimator")
    width = None
    for step in steps:
        if not hasattr(step, "n_features_in_"):
            raise ValueError(f"its {type(step).__name__} is not fitted; call fit first")
        if width not in (None, step.n_features_in_):
            raise ValueError(f"one step gives {width} columns, the next takes another number")
        if step is not steps[-1]:
            width = len(step.get_feature_names_out())
    _check_shapes(steps[-1])


def _check_shapes(estimator: Any) -> None:
    width = estimator.n_features_in_
    if len(getattr(estimator, "feature_names_in_", range(width))) != width:
        raise ValueError(f"it does not name {width} columns")
    if hasattr(estimator, "score_samples"):
        # Models of mixed tables keep their clusters in records of their own.
        return
    centers = getattr(estimator, "cluster_centers_", None)
    if centers is None and not hasattr(estimator, "n_clusters"):
        return
    if not (
        isinstance(centers, np.ndarray)
        and centers.dtype.kind == "f"
        and centers.shape[1:] == (width,)
        and len(centers) > 0
        and np.isfinite(centers).all()
    ):
        raise ValueError(f"its centres are not rows of {width} finite numbers")
