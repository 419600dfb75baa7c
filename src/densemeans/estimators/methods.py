"""The table from a method's name to its estimator. Importing it loads nothing heavy."""

from typing import Any

import densemeans
from densemeans.errors import InputError

FUZZY = {
    "fcm": "FCM",
    "weighted-fcm": "WeightedFCM",
    "fcms": "FCMS",
    "flicm": "FLICM",
    "dlfcm": "DLFCM",
    "kfcm": "KFCM",
    "pcm": "PCM",
    "kpcm": "KPCM",
}
# These take a table's columns as they are, categories and gaps included.
MIXED = {"dbik": "DBIKMeans", "ikmeans": "IKMeans"}
METHODS = {"kmeans": "KMeans", **FUZZY, "dbscan": "DBSCAN", **MIXED}


def estimator_class(method: str) -> Any:
    """The estimator of that name."""
    if method not in METHODS:
        raise InputError(f"there is no method called {method!r}; use one of {', '.join(METHODS)}")
    return getattr(densemeans, METHODS[method])
