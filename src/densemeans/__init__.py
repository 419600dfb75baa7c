"""K-means and its relatives: the same answer every time, a better one than restarts find."""

from typing import TYPE_CHECKING

import lazy_loader

from densemeans.estimators.methods import METHODS as _METHODS

if TYPE_CHECKING:  # For editors and type checkers.
    from densemeans.errors import InputError
    from densemeans.estimators.auto import AutoCluster
    from densemeans.estimators.dbscan import DBSCAN
    from densemeans.estimators.fuzzy import DLFCM, FCM, FCMS, FLICM, KFCM, KPCM, PCM, WeightedFCM
    from densemeans.estimators.hdbscan import HDBSCAN
    from densemeans.estimators.incremental import DBIKMeans, IKMeans
    from densemeans.estimators.kmeans import KMeans
    from densemeans.estimators.mixture import GaussianMixture
    from densemeans.estimators.preparer import ColumnPicker, TablePreparer
    from densemeans.estimators.seeding import initial_centers
    from densemeans.images.segmenting import segment
    from densemeans.profiles.profile import profile
    from densemeans.reporting.page import report
    from densemeans.storage.archive import load, save
    from densemeans.tables.reading import read_table
    from densemeans.workflows.compare import compare

__version__ = "0.2.0"

_HOMES = {
    "errors": ["InputError"],
    "estimators.preparer": ["ColumnPicker", "TablePreparer"],
    "estimators.seeding": ["initial_centers"],
    "images.segmenting": ["segment"],
    "profiles.profile": ["profile"],
    "reporting.page": ["report"],
    "storage.archive": ["load", "save"],
    "tables.reading": ["read_table"],
    "workflows.compare": ["compare"],
}
for _method in _METHODS.values():
    _HOMES.setdefault(_method.module, []).append(_method.class_name)

# Each name is imported on first use, so that `densemeans --help` loads nothing heavy.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs=_HOMES)
