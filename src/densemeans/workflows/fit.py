"""From a table's files to its clusters: in memory, on disk or on a cluster of machines."""

import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from densemeans.engine.files import FileRows
from densemeans.engine.memory import spare_memory
from densemeans.engine.once import once
from densemeans.engine.progress import announce
from densemeans.errors import InputError
from densemeans.estimators.completeness import Completeness
from densemeans.estimators.details import require_details
from densemeans.estimators.kmeans import KMeans
from densemeans.estimators.methods import METRIC, Method, method_of
from densemeans.estimators.pipelines import ModelView, fitted_names
from densemeans.estimators.preparer import ColumnPicker, TablePreparer
from densemeans.outputs import PathLike
from densemeans.profiles.columns import count_labels
from densemeans.profiles.evidence import Evidence, gather_evidence
from densemeans.profiles.findings import Findings, find
from densemeans.profiles.fitted import examine
from densemeans.profiles.matrices import as_matrix
from densemeans.tables.cache import CachedTable
from densemeans.tables.preparing.transform import pieces
from densemeans.tables.reading import Table
from densemeans.tables.schema.frames import TypedBlock, join_frames
from densemeans.tables.writing import Added, Written, write_table
from densemeans.workflows.budget import (
    BLOCKWISE,
    ROW_BYTES,
    hold_table,
    require_blockwise,
    require_room,
)
from densemeans.workflows.files import Paths, check_details_output, check_files, table_arguments
from densemeans.workflows.labels import Results, added_columns, detail_columns

# A table on disk is described from this many rows, or cells if it is wide. Of those rows a small
# cluster gets at least its quota, so that it can be named.
_SAMPLE_ROWS, _SAMPLE_CELLS, _QUOTA = 50_000, 1_000_000, 200
# This many numbers of a vector cost about as much as one cell of a column that is described.
_PACKED = 8
# The k that is allowed for when memory is counted before k is chosen.
_USUAL_K = 10
# The results for each row that a model file keeps, at most.
_SAVED_BYTES = 2**29


@dataclass(frozen=True)
class TableFit:
    """A table's clusters. ``place`` is where its rows were: "memory", "disk" or "workers"."""

    held: CachedTable
    preparer: TablePreparer
    estimator: Any
    results: Results
    place: str
    #: The prepared rows, if they are numbers in memory.
    matrix: np.ndarray | None = None
    #: The prepared rows, if they are on disk.
    rows: FileRows | None = None

    @once
    def view(self) -> ModelView:
        return ModelView.of([self.preparer, self.estimator])

    @once
    def sizes(self) -> dict[int, int]:
        """The rows in each cluster, by its number. Noise is -1."""
        labels, counts = self.results.labels, Counter[int]()
        for start in range(0, len(labels), 2**20):
            counts.update(count_labels(labels[start : start + 2**20]))
        return dict(sorted(counts.items()))

    def model(self) -> Any:
        """What to save: a pipeline that predicts from the table's own columns."""
        estimator = copy.copy(self.estimator)
        soft = self.view.method.soft_labels
        for name in ["labels_", *([soft.attribute] if soft else [])]:
            values = getattr(estimator, name)
            large = not isinstance(values, np.ndarray) or values.nbytes > _SAVED_BYTES
            if large and self.view.method.name in BLOCKWISE:
                setattr(estimator, name, np.empty((0, *values.shape[1:]), values.dtype))
        idle = isinstance(self.preparer, ColumnPicker) and self.preparer.changes_nothing
        if idle and fitted_names(estimator):
            return estimator  # It finds its columns by itself.
        from sklearn.pipeline import make_pipeline

        return make_pipeline(self.preparer, estimator)

    def findings(self, all_columns: bool = True) -> Findings:
        """The clusters' names and clarity, and what the columns in use, or all, hold in each."""
        steps, labels = [self.preparer, self.estimator], self.results.labels
        if self.held.on_disk:
            frame = self._sample()
            labels = np.concatenate(list(self._labels_of(frame.index.to_numpy())))
        else:
            frame = join_frames(list(self.held.frames()))
        clustering = examine(steps, frame, labels[:], self.sizes).without_ignored()
        columns = clustering.frame.columns if all_columns else clustering.used
        if not self.held.on_disk:
            return find(clustering, columns, self.matrix, trained_on=True)
        return find(clustering, columns, judging=self._evidence_of_all)

    def _evidence_of_all(self, ids: np.ndarray) -> Evidence | None:
        """The verdict that the table would get in memory, which a sample would not give."""
        if self.view.method.is_mixed:
            return None
        if self.matrix is None:
            files = self.rows or FileRows(_parts(self.held, self.preparer))
            rows, known = files.weighted(Completeness(files.known, None).weights), files.known
            return gather_evidence(self.view, rows, self.results.labels, ids, known, True)
        matrix = as_matrix(self.view, self.matrix, [])
        return gather_evidence(
            self.view, matrix.rows(), self.results.labels, ids, matrix.known, True
        )

    def write(self, output: PathLike, details: bool = False) -> Written:
        """Write the table as it was written, with each row's cluster and any ``details``."""
        check_files(self.held.table.paths, output)
        if details:
            check_details_output(output)
            require_details(self.view.method)
        return write_table(output, self._labelled(details))

    def _details(self, frame: pd.DataFrame) -> Added:
        parts = []
        for piece in pieces(frame, self.estimator.n_features_in_ + self.estimator.n_clusters_):
            span = slice(piece.index[0], piece.index[-1] + 1)
            rows = (
                self.preparer.transform(piece) if self._prepared is None else self._prepared[span]
            )
            parts.append(detail_columns(self.view, rows, self.results, span))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @property
    def _prepared(self) -> Any:
        return self.matrix if self.rows is None else self.rows.values

    def _labelled(self, details: bool) -> Iterator[tuple[TypedBlock, Added]]:
        start = 0
        for block in self.held.blocks():
            announce("Writing", start, self.held.summary.rows)
            added = added_columns(self.results, slice(start, start + len(block.frame)))
            yield block, {**added, **(self._details(block.frame) if details else {})}
            start += len(block.frame)
        if start != self.held.summary.rows:
            raise InputError("the table changed while it was being read; try again")

    def _sample(self) -> pd.DataFrame:
        summary, random = self.held.summary, np.random.default_rng(0)
        width = self.estimator.n_features_in_ // (_PACKED if self.view.encodes else 1)
        width = max(len(self.held.table.names), width)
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
    tables: Paths,
    estimator: Any,
    preparer: TablePreparer | None = None,
    *,
    output: PathLike | None = None,
    memory: int | None = None,
    scheduler: str | None = None,
    choose_metric: bool = False,
    **reading: Any,
) -> TableFit:
    """Read, prepare and cluster a table of any length, as ``densemeans fit`` does.

    The rows stay in memory if they fit, and otherwise go to temporary files, with the same result.

    Parameters
    ----------
    tables : path or list of paths
    estimator, preparer
        Copies of these are fitted. By default the preparer is ``TablePreparer()``.
    output : path, optional
        Where `TableFit.write` will write, so that a table too long for it is refused early.
    memory : int, optional
        A limit in bytes on the process.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then hold the rows.
    choose_metric : bool
        Give the estimator the cosine metric, if it has one and the rows are embeddings or text.
    **reading
        ``sheet``, ``encoding``, ``sep``, ``decimal`` and ``header``, as for `read_table`.
    """
    if (method := method_of(estimator)) is None:
        raise InputError(f"{type(estimator).__name__} is not an estimator of densemeans")
    settings = {} if preparer is None else preparer.get_params()
    preparer = (ColumnPicker if method.is_mixed else TablePreparer)(**settings)
    with ExitStack() as stack:
        client = None
        if scheduler is not None:
            from densemeans.workflows.remote import connect

            require_blockwise(method)
            client = stack.enter_context(connect(scheduler))
        announce("Reading")
        table = Table(tables, **table_arguments(preparer, tables, memory=memory, **reading))
        held = hold_table(table, method, room := spare_memory(memory), output)
        estimator, encoder = clone(estimator), preparer.plan(held.summary, held.frames()).encoder_
        if choose_metric and method.heeds(METRIC.name) and encoder and encoder.embeds:
            estimator.set_params(metric="cosine")
            if not encoder.directions:
                preparer.set_params(scale="cosine").plan(held.summary, held.frames())
        return _fit(held, preparer, estimator, method, room, client)


def _fit(
    held: CachedTable,
    preparer: TablePreparer,
    estimator: Any,
    method: Method,
    room: float,
    client: Any,
) -> TableFit:
    held.summary = replace(held.summary, columns={})  # A wide table's histograms are large.
    n_rows, width = held.summary.rows, len(preparer.get_feature_names_out())
    needed = _bytes_to_fit(estimator, method, n_rows, row_bytes := width * preparer.dtype_.itemsize)
    if needed + 2 * held.nbytes > room:
        held.spill()
    require_room(method, n_rows * row_bytes, room)

    if client is None and not method.is_mixed and (needed <= room or method.name not in BLOCKWISE):
        estimator.fit(matrix := preparer.learn_matrix(_frames(held), n_rows))
        return TableFit(held, preparer, estimator, Results.of(estimator), "memory", matrix)
    parts = partial(_parts, held, preparer.learn_filling(_frames(held)))
    if client is not None:
        from densemeans.workflows.remote import fit_on_workers

        results = fit_on_workers(client, estimator, parts)
        return TableFit(held, preparer, estimator, results, "workers")
    if method.is_mixed:
        _fit_mixed(estimator, join_frames(list(parts())))
        return TableFit(held, preparer, estimator, Results.of(estimator), "memory")
    estimator.fit(rows := FileRows(parts()))
    return TableFit(held, preparer, estimator, Results.of(estimator), "disk", rows=rows)


def _frames(held: CachedTable) -> Iterator[pd.DataFrame]:
    for frame in held.frames():
        announce("Preparing", frame.index[0], held.summary.rows)
        yield frame


def _parts(held: CachedTable, preparer: TablePreparer) -> Iterator[Any]:
    width = len(preparer.get_feature_names_out())
    return (preparer.transform(piece) for frame in _frames(held) for piece in pieces(frame, width))


def _fit_mixed(estimator: Any, frame: pd.DataFrame) -> None:
    if estimator.get_params().get("n_clusters") == "auto":  # IK-means has no way of its own.
        chooser = KMeans("auto").fit(TablePreparer().fit_transform(frame))
        estimator.set_params(n_clusters=chooser.n_clusters_)
    estimator.fit(frame)


def _bytes_to_fit(estimator: Any, method: Method, n_rows: int, row_bytes: int) -> int:
    """Room for the matrix, a copy for the report or the metric, and three sets of memberships."""
    k = estimator.get_params().get(method.k_name)
    memberships = bool(method.soft_labels) * (k if isinstance(k, int) else _USUAL_K)
    return n_rows * (2 * row_bytes + 24 * memberships + ROW_BYTES)
