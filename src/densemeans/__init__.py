"""K-means and its relatives: the same answer every time, a better one than restarts find."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `densemeans --help` loads nothing heavy.
_HOMES = {
    **dict.fromkeys(
        ["FCM", "WeightedFCM", "FCMS", "FLICM", "DLFCM", "KFCM", "PCM", "KPCM"], "estimators.fuzzy"
    ),
    "DBIKMeans": "estimators.incremental",
    "DBSCAN": "estimators.dbscan",
    "IKMeans": "estimators.incremental",
    "InputError": "errors",
    "KMeans": "estimators.kmeans",
    "TablePreparer": "estimators.preparer",
    "compare": "analysis.comparing",
    "initial_centers": "estimators.seeding",
    "load": "storage.models",
    "profile": "analysis.profiles",
    "read_table": "tables.reading",
    "report": "reporting.page",
    "save": "storage.models",
    "segment": "analysis.segmenting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'densemeans' has no attribute {name!r}")
    return getattr(import_module(f"densemeans.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
