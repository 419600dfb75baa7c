"""From a table's files to its clusters: in memory, on disk or on a cluster of machines."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from densemeans.analysis.budget import BLOCKWISE, ROW_BYTES, require_room
from densemeans.analysis.fitted import Clustering, examine
from densemeans.analysis.labelling import Results, added_columns
from densemeans.analysis.summaries import count_labels
from densemeans.engine.files import FileRows
from densemeans.engine.progress import announce
from densemeans.errors import InputError
from densemeans.estimators.methods import METHODS, MIXED, estimator_class
from densemeans.estimators.preparer import ColumnPicker, TablePreparer
from densemeans.tables.holding import HeldTable
from densemeans.tables.preparing import pick, pieces, prepare
from densemeans.tables.reading import Block, join_frames
from densemeans.tables.writing import Added

# A table on disk is described from this many rows, or cells if it is wide. Of those rows a small
# cluster gets at least its quota, so that it can be named.
_SAMPLE_ROWS, _SAMPLE_CELLS, _QUOTA = 50_000, 1_000_000, 200
# The k that is allowed for when memory is counted before k is chosen.
_USUAL_K = 10
# The results for each row that a model file keeps, at most.
_SAVED_BYTES = 2**29


@dataclass(frozen=True)
class TableFit:
    """A table's clusters. ``place`` is where its rows were: "memory", "disk" or "workers"."""

    held: HeldTable
    preparer: TablePreparer
    estimator: Any
    results: Results
    place: str
    #: The prepared rows, if they are numbers in memory.
    matrix: np.ndarray | None = None

    @cached_property
    def sizes(self) -> dict[int, int]:
        """The rows in each cluster, by its number. Noise is -1."""
        labels, counts = self.results.labels, Counter[int]()
        for start in range(0, len(labels), 2**20):
            counts.update(count_labels(labels[start : start + 2**20]))
        return dict(sorted(counts.items()))

    def model(self) -> Any:
        """What to save: a pipeline that predicts from the table's own columns."""
        estimator = copy.copy(self.estimator)
        for name in ("labels_", "memberships_", "typicalities_"):
            values = vars(estimator).get(name)
            large = not isinstance(values, np.ndarray) or values.nbytes > _SAVED_BYTES
            if values is not None and large and _method(estimator) in BLOCKWISE:
                setattr(estimator, name, np.empty((0, *values.shape[1:]), values.dtype))
        coded = any(role.missing_codes for role in self.preparer.roles_)
        if _is_mixed(estimator) and hasattr(estimator, "feature_names_in_") and not coded:
            return estimator  # It finds its columns by itself, and can go on as a stream.
        return _pipeline(self.preparer, estimator)

    def described(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows and labels for `profile` and `report`: a sample if the table is on disk."""
        if self.held.on_disk:
            frame = self._sample()
            labels = np.concatenate(list(self._labels_of(frame.index.to_numpy())))
        else:
            frame, labels = join_frames(list(self.held.frames())), self.results.labels[:]
        if _is_mixed(self.estimator):
            for name, column in pick(self.preparer.steps_, frame).items():
                frame[name] = column
        return frame, labels

    def explained_model(self) -> Any:
        """The model to go with `described`."""
        mixed = _is_mixed(self.estimator)
        return self.estimator if mixed else _pipeline(self.preparer, self.estimator)

    def examined(self, frame: pd.DataFrame, labels: np.ndarray) -> Clustering:
        """As `examine` of `explained_model`, without the wait for importing pipelines."""
        clustering = examine(self.preparer, frame, labels, self.sizes)
        preparation = None if _is_mixed(self.estimator) else self.preparer
        return replace(clustering, estimator=self.estimator, preparation=preparation)

    def labelled(self) -> Iterator[tuple[Block, Added]]:
        """Yield the table's blocks with their added columns, for `write_table`."""
        start = 0
        for block in self.held.blocks():
            announce("Writing", start, self.held.summary.rows)
            yield block, added_columns(self.results, slice(start, start + len(block.frame)))
            start += len(block.frame)
        if start != self.held.summary.rows:
            raise InputError("the table changed while it was being read; try again")

    def _sample(self) -> pd.DataFrame:
        summary, random = self.held.summary, np.random.default_rng(0)
        width = max(len(summary.columns), self.estimator.n_features_in_)
        wanted = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // width, _QUOTA))
        quotas = min(_QUOTA, wanted / len(self.sizes)) / pd.Series(self.sizes)
        chances = quotas.clip(lower=wanted / summary.rows)
        parts = []
        for frame in self.held.frames():
            announce("Describing", frame.index[0], summary.rows)
            labels = self.results.labels[frame.index[0] : frame.index[-1] + 1]
            parts.append(frame[random.random(len(frame)) < chances.reindex(labels).to_numpy()])
        numbers = np.concatenate([part.index for part in parts])
        return join_frames(parts).set_axis(numbers)

    def _labels_of(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        for run in np.split(rows, np.flatnonzero(np.diff(rows >> 20)) + 1):
            yield self.results.labels[run[0] : run[-1] + 1][run - run[0]]


def fit_table(
    held: HeldTable, preparer: TablePreparer, estimator: Any, room: float, client: Any = None
) -> TableFit:
    """Prepare a table and fit the estimator, with the same result in any place.

    The rows stay in memory if ``room`` bytes hold them, and otherwise go to temporary files.
    With a Dask ``client`` they go to its workers.
    """
    method = _method(estimator)
    if _is_mixed(estimator):
        preparer = ColumnPicker(**preparer.get_params())
    preparer.fit_summary(held.summary)
    n_rows, width = held.summary.rows, len(preparer.get_feature_names_out())
    needed = _bytes_to_fit(estimator, n_rows, width)
    if needed + 2 * held.nbytes > room:
        held.spill()
    require_room(method, 8 * n_rows * width, room)

    def parts() -> Iterator[Any]:
        for frame in held.frames():
            announce("Preparing", frame.index[0], n_rows)
            yield from map(preparer.transform, pieces(frame, width))

    matrix, place = None, "memory"
    if client is not None:
        from densemeans.analysis.remote import fit_on_workers

        return TableFit(
            held, preparer, estimator, fit_on_workers(client, estimator, parts), "workers"
        )
    if _is_mixed(estimator):
        _fit_mixed(estimator, join_frames(list(parts())))
    elif needed > room and method in BLOCKWISE:
        place = "disk"
        estimator.fit(FileRows(parts()))
    else:
        estimator.fit(matrix := _matrix(held, preparer, width))
    return TableFit(held, preparer, estimator, Results.of(estimator), place, matrix)


def _pipeline(*steps: Any) -> Any:
    from sklearn.pipeline import make_pipeline

    return make_pipeline(*steps)


def _fit_mixed(estimator: Any, frame: pd.DataFrame) -> None:
    if getattr(estimator, "n_clusters", None) == "auto":  # IK-means has no way of its own.
        chooser = estimator_class("kmeans")("auto").fit(TablePreparer().fit_transform(frame))
        estimator.set_params(n_clusters=chooser.n_clusters_)
    estimator.fit(frame)


def _method(estimator: Any) -> str:
    names = {kind: method for method, kind in METHODS.items()}
    return names.get(type(estimator).__name__, type(estimator).__name__)


def _is_mixed(estimator: Any) -> bool:
    return _method(estimator) in MIXED


def _bytes_to_fit(estimator: Any, n_rows: int, width: int) -> int:
    """Room for the matrix, a copy for the report or the metric, and three sets of memberships."""
    k = getattr(estimator, "n_clusters", None)
    memberships = hasattr(estimator, "m") * (k if isinstance(k, int) else _USUAL_K)
    return n_rows * (16 * width + 24 * memberships + ROW_BYTES)


def _matrix(held: HeldTable, preparer: TablePreparer, width: int) -> np.ndarray:
    matrix = np.empty((held.summary.rows, width))
    for frame in held.frames():
        announce("Preparing", frame.index[0], len(matrix))
        prepare(preparer.steps_, frame, out=matrix[frame.index[0] :][: len(frame)])
    return matrix
