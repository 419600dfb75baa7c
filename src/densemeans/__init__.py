"""K-means and its relatives: the same answer every time, a better one than restarts find."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # For editors and type checkers.
    from densemeans.errors import InputError
    from densemeans.estimators.dbscan import DBSCAN
    from densemeans.estimators.fuzzy import DLFCM, FCM, FCMS, FLICM, KFCM, KPCM, PCM, WeightedFCM
    from densemeans.estimators.incremental import DBIKMeans, IKMeans
    from densemeans.estimators.kmeans import KMeans
    from densemeans.estimators.preparer import ColumnPicker, TablePreparer
    from densemeans.estimators.seeding import initial_centers
    from densemeans.images.segmenting import segment
    from densemeans.profiles.profile import profile
    from densemeans.reporting.page import report
    from densemeans.storage.models import load, save
    from densemeans.tables.reading import read_table
    from densemeans.workflows.compare import compare

__version__ = "0.2.0"

# Each name is imported on first use, so that `densemeans --help` loads nothing heavy.
_HOMES = {
    **dict.fromkeys(
        ["FCM", "WeightedFCM", "FCMS", "FLICM", "DLFCM", "KFCM", "PCM", "KPCM"], "estimators.fuzzy"
    ),
    "ColumnPicker": "estimators.preparer",
    "DBIKMeans": "estimators.incremental",
    "DBSCAN": "estimators.dbscan",
    "IKMeans": "estimators.incremental",
    "InputError": "errors",
    "KMeans": "estimators.kmeans",
    "TablePreparer": "estimators.preparer",
    "compare": "workflows.compare",
    "initial_centers": "estimators.seeding",
    "load": "storage.models",
    "profile": "profiles.profile",
    "read_table": "tables.reading",
    "report": "reporting.page",
    "save": "storage.models",
    "segment": "images.segmenting",
}
__all__ = [
    "DBSCAN",
    "DLFCM",
    "FCM",
    "FCMS",
    "FLICM",
    "KFCM",
    "KPCM",
    "PCM",
    "ColumnPicker",
    "DBIKMeans",
    "IKMeans",
    "InputError",
    "KMeans",
    "TablePreparer",
    "WeightedFCM",
    "compare",
    "initial_centers",
    "load",
    "profile",
    "read_table",
    "report",
    "save",
    "segment",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'densemeans' has no attribute {name!r}")
    globals()[name] = getattr(_import_unscanned(f"densemeans.{_HOMES[name]}"), name)
    return globals()[name]


def _import_unscanned(module: str) -> Any:
    """Import without the garbage collector's passes, which are a tenth of a small job's time."""
    # Python 3.12 freezes a few hundred objects itself. More show a program with its own plans.
    if not gc.isenabled() or gc.get_freeze_count() > 1000:
        return import_module(module)
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()  # With the next line, this files the new objects as old ones.
        gc.unfreeze()
        gc.enable()


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
