"""From a table's files to its clusters: in memory, on disk or on a cluster of machines."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from densemeans.analysis.fitted import Clustering, examine
from densemeans.analysis.labelling import Results, added_columns
from densemeans.engine.files import FileRows
from densemeans.engine.memory import spare_memory
from densemeans.engine.progress import announce
from densemeans.errors import InputError
from densemeans.estimators.methods import METHODS, MIXED, estimator_class
from densemeans.estimators.preparer import ColumnPicker, TablePreparer
from densemeans.outputs import PathLike
from densemeans.tables.holding import HeldTable
from densemeans.tables.preparing import pick, pieces
from densemeans.tables.reading import Block, Table, join_frames
from densemeans.tables.summaries import Numbers, Summary
from densemeans.tables.writing import Added, check_table_output

# The methods that never need two blocks at once, as those with neighbours do.
BLOCKWISE = ("kmeans", "fcm", "weighted-fcm", "kfcm", "pcm", "kpcm")
# A table on disk is described from this many rows, or cells if it is wide. Of those rows a small
# cluster gets at least its quota, so that it can be named.
_SAMPLE_ROWS, _SAMPLE_CELLS, _QUOTA = 50_000, 1_000_000, 200
# A fit's labels, bounds and hashes, and the report's ranks, in bytes for each row.
_ROW_BYTES = 64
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
        counts: Counter[int] = Counter()
        for start in range(0, len(self.results.labels), 2**20):
            labels = pd.Series(self.results.labels[start : start + 2**20])
            counts.update(labels.value_counts().to_dict())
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
    table: Table,
    preparer: TablePreparer,
    estimator: Any,
    *,
    memory: int | None = None,
    client: Any = None,
    output: PathLike | None = None,
) -> TableFit:
    """Read a table once, prepare it and fit the estimator, with the same result in any place.

    The rows stay in memory if they fit there and in ``memory`` bytes, and otherwise go to
    temporary files. With a Dask ``client`` they go to its workers. If `TableFit.labelled`
    is bound for an ``output`` that cannot hold it, the table is refused before the fit.
    """
    method, room = _method(estimator), spare_memory(memory)
    if client is not None:
        require_blockwise(method)

    def watch(summary: Summary) -> None:
        if output is not None:
            check_table_output(output, summary.rows, len(summary.columns) + 1)
        if method not in BLOCKWISE and _least_bytes(preparer, summary) > room:
            raise _too_large(method, room)

    # Joining the blocks copies them, and the matrix is about as large again.
    held = HeldTable(table, room / 3, output is not None, watch)
    if _is_mixed(estimator):
        preparer = ColumnPicker(**preparer.get_params())
    preparer.fit_summary(held.summary)
    n_rows, width = held.summary.rows, len(preparer.get_feature_names_out())
    needed = _bytes_to_fit(estimator, n_rows, width)
    if needed + 2 * held.nbytes > room:
        held.spill()
    if method not in BLOCKWISE and 8 * n_rows * width > room:
        raise _too_large(method, room)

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
        estimator.fit(matrix := _stack(parts(), n_rows, width))
    return TableFit(held, preparer, estimator, Results.of(estimator), place, matrix)


def require_blockwise(method: str) -> None:
    """Refuse a method that cannot be fitted on a cluster of machines."""
    if method not in BLOCKWISE:
        raise InputError(
            f"{method} needs all rows on one machine; drop --scheduler, or use one of "
            + ", ".join(BLOCKWISE)
        )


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
    return n_rows * (16 * width + 24 * memberships + _ROW_BYTES)


def _least_bytes(preparer: TablePreparer, summary: Summary) -> int:
    """What the rows read so far will take, before it is known which columns are used."""
    numbers = sum(isinstance(column, Numbers) for column in summary.columns.values())
    width = len(preparer.columns) if preparer.columns else numbers - len(preparer.ignore or ())
    return summary.rows * (8 * width + _ROW_BYTES)


def _too_large(method: str, room: float) -> InputError:
    remedy = "use densemeans stream" if method in MIXED else f"use one of {', '.join(BLOCKWISE)}"
    return InputError(
        f"{method} needs all rows in memory, and they take more than the {room / 2**20:,.0f} MB "
        f"that are free for them; {remedy}, or fit on a sample with --save and then predict"
    )


def _stack(parts: Iterator[np.ndarray], n_rows: int, width: int) -> np.ndarray:
    matrix, start = np.empty((n_rows, width)), 0
    for part in parts:
        matrix[start : start + len(part)] = part
        start += len(part)
    return matrix
