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
from densemeans.analysis.findings import Findings, find
from densemeans.analysis.fitted import Clustering, examine
from densemeans.analysis.labelling import Results, added_columns
from densemeans.analysis.summaries import count_labels
from densemeans.engine.files import FileRows
from densemeans.engine.progress import announce
from densemeans.errors import InputError
from densemeans.estimators.methods import METHODS, MIXED, estimator_class
from densemeans.estimators.preparer import ColumnPicker, TablePreparer
from densemeans.tables.holding import HeldTable
from densemeans.tables.joining import join_frames
from densemeans.tables.preparing import pieces, prepare
from densemeans.tables.reading import Block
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

    @property
    def notes(self) -> dict[str, str]:
        """What was done to each column, or why it was left out."""
        if not _is_mixed(self.estimator):
            return self.preparer.notes_
        return self.preparer.notes_ | {
            role.name: f"as a {role.kind}"
            + "".join(f"; {code:.10g} read as missing" for code in role.missing_codes)
            for role in self.preparer.roles_
            if role.kind != "left out"
        }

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
        from sklearn.pipeline import make_pipeline

        return make_pipeline(self.preparer, estimator)

    def findings(self, all_columns: bool) -> Findings:
        """The clusters' names and clarity, and what the columns in use, or all, hold in each."""
        clustering = self._examined()
        columns = clustering.frame.columns if all_columns else clustering.used
        return find(clustering, columns, None if self.held.on_disk else self.matrix)

    def _examined(self) -> Clustering:
        """The model with the rows that describe it: a sample, if the table is on disk."""
        if self.held.on_disk:
            frame = self._sample()
            labels = np.concatenate(list(self._labels_of(frame.index.to_numpy())))
        else:
            frame, labels = join_frames(list(self.held.frames())), self.results.labels[:]
        clustering = examine([self.preparer, self.estimator], frame, labels, self.sizes)
        if not _is_mixed(self.estimator):
            return clustering
        picked = self.preparer.transform(frame)
        frame = frame.copy(deep=False)
        frame[list(picked)] = picked
        return replace(clustering, preparation=(), frame=frame, inputs=picked, notes=self.notes)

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
        width = max(len(self.held.table.names), self.estimator.n_features_in_)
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
    held.summary = replace(held.summary, columns={})  # A wide table's histograms are large.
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
