"""One run of a stream, from its state to the end of its input."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from densemeans.errors import InputError
from densemeans.estimators.pipelines import fitted_names
from densemeans.streaming.stream import FIRST_GROUPING
from densemeans.tables.formats.batches import Batch
from densemeans.tables.formats.detection import is_replayable
from densemeans.tables.formats.marks import Mark
from densemeans.tables.reading import StreamTable
from densemeans.tables.writing import GrowingTable, Written
from densemeans.workflows.stream import events
from densemeans.workflows.stream.checkpoint import load_state, save_state
from densemeans.workflows.stream.columns import StreamColumns
from densemeans.workflows.stream.inputs import Inputs
from densemeans.workflows.stream.options import StreamOptions


@dataclass(frozen=True)
class StreamResult:
    """The model and the rows that it has seen in all, and what this run wrote."""

    model: Any
    n_seen: int
    n_clusters: int
    written: Written
    malformed: int


class Run:
    """Learns, writes and saves, in that order, so that no checkpoint is ahead of the output."""

    table: StreamTable
    columns: StreamColumns

    def __init__(self, path: str, state: str | None, output: str, options: StreamOptions) -> None:
        self.path, self.state, self.output, self.options = path, state, output, options
        self.model, self.reached = load_state(state)
        # Without a model, the rows of a file can all be written again; those of a pipe cannot.
        adding = state and (self.model is not None or not is_replayable(path))
        self._keep = sys.maxsize if adding else None
        self._out: GrowingTable | None = None
        self.malformed, self.saved_at, self.unsaved = 0, -math.inf, False

    def follow(self) -> StreamResult:
        """Take rows until the input ends or a signal comes."""
        try:
            for table, mark, file in Inputs(
                self.path, self.reached, bool(self.state), self.options
            ):
                self._begin(table, mark, file)
                self._take_all(mark)
            self._checkpoint(finished=True)
            return self._result()
        finally:
            if self._out is not None:
                self._out.close()

    def _begin(self, table: StreamTable, mark: Mark, file: tuple[int, int] | None) -> None:
        self.table, self.columns = table, StreamColumns(table, self.options)
        if self.model is not None:
            self.columns.adopt(self.model, self.state)
        if mark.lines:
            self.options.on_event(events.Resumed(table.name, mark.lines))
        reached = self.reached
        if reached.unfinished and self._out is None and reached.marks:
            self._recover(mark, file)
        self._ahead = mark.ahead
        reached.marks = [
            *(other for other in reached.marks if other.lines and other != mark),
            mark,
        ]
        reached.names, reached.file = reached.names or list(table.names), file
        self._before_last, self._in_batch, self._opened = mark, False, False

    def _recover(self, mark: Mark, file: tuple[int, int] | None) -> None:
        """After a crash the output is ahead of the model. Those rows go if they come again now.

        Otherwise they stay, and are not written again should their input return.
        """
        reached, last = self.reached, self.reached.marks[-1]
        if not reached.written.lies_in(self.output):
            return
        same_file = file and reached.file and reached.file[1] == file[1]
        if mark.is_at(last) and (last.lines or same_file):
            self._keep = reached.written.size
        else:
            ahead = last.ahead + reached.written.rows_beyond(self.output)
            reached.marks[-1] = replace(last, ahead=ahead)
        reached.unfinished = False

    def _take_all(self, after: Mark) -> None:
        early: Batch | None = None
        try:
            for batch in self.table.batches(after):
                with _undisturbed():
                    self._in_batch = True
                    if self.model is None:
                        early = self._take_early(early, batch)
                    elif len(batch):
                        self._take(batch)
                    if time.monotonic() - self.saved_at >= self.options.checkpoint:
                        self._checkpoint()
                    self._in_batch = False
        except (KeyboardInterrupt, SystemExit, InputError):
            if not self._in_batch:  # Half a batch must not be saved.
                with suppress(InputError):
                    self._finish(early)
            raise
        self._finish(early)
        if self.table.unfinished:
            self.options.on_event(events.UnfinishedRow(self.table.name))

    def _finish(self, early: Batch | None) -> None:
        if self.model is None:
            if early is None or not early.valid.any():
                if self.options.follow:
                    return
                raise InputError(f"{self.table.name} has no rows of data; check the export")
            self._take(early, written=len(early))
        if self.table.source.unended and self._before_last not in self.reached.marks:
            # The last line may have been cut after all. Then only that row is taken again.
            self.reached.marks.insert(-1, self._before_last)
            self.unsaved = True
        self._checkpoint()

    @property
    def out(self) -> GrowingTable:
        """Opened when first needed, so that a refusal leaves an earlier output as it was."""
        if self._out is None:
            added = ["cluster", "anomaly", *["predicted"] * bool(self.options.label)]
            names = self.table.names
            if sorted(self.reached.names) == sorted(names):
                names = tuple(self.reached.names)
            self._out = GrowingTable(self.output, names, added, self._keep)
            self.reached.names = list(names)
        return self._out

    @property
    def _has_begun(self) -> bool:
        return self.model is not None and self.model[-1].__sklearn_is_fitted__()

    def _take_early(self, early: Batch | None, batch: Batch) -> Batch:
        """Rows before the first grouping are written at once, and typed when there are enough."""
        rows = batch if early is None else early + batch
        if rows.valid.sum() >= FIRST_GROUPING:
            self._take(rows, written=len(rows) - len(batch))
        elif len(batch):
            blank = np.full(batch.valid.sum(), np.nan)
            self._write(batch, pd.DataFrame({"cluster": -1, "anomaly": blank, "predicted": None}))
        return rows

    def _take(self, batch: Batch, written: int = 0) -> None:
        if not batch.valid.any():
            self._write(batch, pd.DataFrame(columns=["cluster", "anomaly", "predicted"]))
            self._advance(batch.mark)
            return
        columns = self.columns
        if self.model is None:
            self.model = columns.new_model(batch)
        elif not columns.readings:
            columns.resume(batch, self.model, self.reached.readings)
        self.reached.readings = columns.readings
        reported = {row for row in batch.faults if row < written}
        frame, batch = self.table.typed(batch, columns.readings, columns.used, columns.missing)
        observed = pd.DataFrame(columns=["cluster", "anomaly", "predicted"])
        if len(frame):
            estimator, rows = self.model[-1], frame[columns.used]
            known = len(estimator.cluster_sizes_) if self._has_begun else 0
            rows = self.model[:-1].transform(rows) if len(self.model) > 1 else rows
            rows = rows if fitted_names(estimator) or not known else rows.to_numpy()
            self._open()
            observed = estimator.observe(rows, frame[columns.label] if columns.label else None)
            if news := [new for new in estimator.new_clusters_ if new >= known]:
                described = estimator.describe()
                for new in news:
                    self.options.on_event(events.new_cluster(described, new))
        self._write(batch, observed, written, reported)
        self._advance(batch.mark)

    def _open(self) -> None:
        """Before an input's first row is written, note how far the output reached."""
        if not self._opened:
            self._checkpoint(opening=True)
            self._opened, self.saved_at = True, -math.inf  # Soon it can be known by its lines.

    def _advance(self, mark: Mark) -> None:
        marks = self.reached.marks
        self._before_last, self.unsaved = marks[-1], True
        marks[-1] = replace(mark, ahead=self._ahead)

    def _write(
        self, batch: Batch, observed: pd.DataFrame, start: int = 0, reported: set[int] | None = None
    ) -> None:
        if faults := sorted(batch.faults.keys() - (reported or set())):
            self.options.on_event(events.MalformedRows([batch.faults[row] for row in faults]))
            self.malformed += len(faults)
        self._open()
        start += (written := min(self._ahead, len(batch) - start))
        self._ahead -= written
        places = pa.array(batch.valid.cumsum() - 1, mask=~batch.valid)[start:]
        added = {
            "cluster": pa.array(observed["cluster"].to_numpy(np.int64)),
            "anomaly": pa.array(observed["anomaly"].to_numpy(float).round(4), from_pandas=True),
        }
        if self.options.label:
            labels = observed["predicted"].map(str, na_action="ignore").astype(object)
            added["predicted"] = pa.array(labels, pa.string(), from_pandas=True)
        self.out.write(batch.cells[start:], {name: a.take(places) for name, a in added.items()})

    def _checkpoint(self, finished: bool = False, opening: bool = False) -> None:
        if self.state is None or not self._has_begun:
            return
        if self.unsaved or finished or opening:
            self.reached.written, self.reached.unfinished = self.out.settle(), not finished
            save_state(self.model, self.reached, self.state)
            self.saved_at, self.unsaved = time.monotonic(), False

    def _result(self) -> StreamResult:
        last = self.model[-1]
        seen, found = (last.n_samples_seen_, last.n_clusters_) if self._has_begun else (0, 0)
        written = Written(self.out.rows, self.out.escaped, self.out.names)
        return StreamResult(self.model, seen, found, written, self.malformed)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Hold a first signal until the block ends, so that a batch is never half learnt.

    A second one ends the process where it stands, as the way out of a blocked write.
    """
    caught: list[int] = []

    def hold(number: int, frame: Any) -> None:
        caught.append(number)
        signal.signal(number, signal.SIG_DFL)

    numbers = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    if threading.current_thread() is not threading.main_thread():  # No signal reaches it.
        numbers = []
    before = {n: signal.signal(n, hold) for n in numbers if callable(signal.getsignal(n))}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
