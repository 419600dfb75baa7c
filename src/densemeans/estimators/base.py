"""What all estimators share: their entry in the table of methods, and what they save."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from densemeans.engine.rows import Array
from densemeans.estimators.methods import Method, method_of
from densemeans.fields import Count, Doubles, Each, Field, Integers, Text


class Savable(BaseEstimator):
    """An estimator or a transformer that states its fitted attributes in ``_saved``.

    `save` writes those fields, and `load` checks each of them and then calls `_check_saved`.
    """

    _saved: ClassVar[dict[str, Field]] = {
        "n_features_in_": Count(1, "features"),
        "feature_names_in_": Each(
            Text(), "features", lambda names: np.array(names, object), optional=True
        ),
    }

    def _check_saved(self) -> None:
        """Raise ValueError if the loaded fields, each of them sound, do not fit together."""


class Clusterer(ClusterMixin, Savable):
    """The base of every method's estimator. A subclass adds ``fit`` and ``predict``."""

    _saved: ClassVar[dict[str, Field]] = Savable._saved | {
        "n_clusters_": Count(sizes="clusters"),
        "cluster_sizes_": Doubles("clusters"),
        # Labels that stay on Dask's workers or on disk are left out.
        "labels_": Integers(None, least=-1, below="clusters", optional=True),
    }

    @property
    def _method(self) -> Method:
        method = method_of(self)
        if method is None:
            raise TypeError(f"{type(self).__name__} needs an entry in estimators/methods.py")
        return method

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Cluster the rows, and return their labels."""
        return self.fit(X, y, sample_weight=sample_weight).labels_
