"""One run of ``densemeans stream``."""

import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from densemeans.cli.stream_columns import StreamColumns
from densemeans.cli.stream_news import announce
from densemeans.cli.stream_state import load_state, save_state
from densemeans.cli.terminal import count, say, written_lines
from densemeans.density.streams import FIRST_GROUPING
from densemeans.errors import InputError
from densemeans.tables.appending import GrowingTable, check_growing_output
from densemeans.tables.arriving import is_replayable
from densemeans.tables.live import Batch, LiveTable, Mark, find_mark
from densemeans.tables.writing import Written


class Run:
    """Learns, writes and saves, in that order, so that no checkpoint is ahead of the output."""

    def __init__(
        self, path: str, state: str | None, output: str, options: Mapping[str, Any]
    ) -> None:
        check_growing_output(output)
        self.state, self.options = state, options
        self.model, self.progress = load_state(state)
        self.file = str(Path(path).resolve()) if is_replayable(path) else None
        source = {name: options[name] for name in ("encoding", "sheet")}
        self.mark = find_mark(path, self.progress.marks, **source) if self.file else Mark()
        self.table = LiveTable(
            path, sep=options["sep"], header=options["header"], known=self.progress.names, **source
        )
        self.columns = StreamColumns(self.table, options)
        self.label = self.columns.label
        if self.model is not None:
            self.columns.adopt(self.model, state)
        self.output = output
        self.malformed, self.saved_at, self.unsaved = 0, time.monotonic(), False
        self._out: GrowingTable | None = None

    def follow(self) -> None:
        """Take rows until the input ends or a signal comes."""
        if self.mark.lines:
            say([f"Resuming {self.table.name} after line {self.mark.lines:,}."], err=True)
        early: Batch | None = None
        try:
            for batch in self.table.batches(self.mark.lines):
                with _undisturbed():
                    if self.model is None:
                        early = self._take_early(early, batch)
                    elif len(batch):
                        self._take(batch)
                    if time.monotonic() - self.saved_at >= self.options["checkpoint"]:
                        self._checkpoint()
        except (KeyboardInterrupt, SystemExit):
            self._checkpoint()
            raise
        if self.model is None:
            if early is None or not early.sound.any():
                raise InputError(f"{self.table.name} has no rows of data; check the export")
            self._take(early, written=len(early))
        with closing(self.out):
            self._checkpoint(finished=True)
        self._summarise()

    @property
    def out(self) -> GrowingTable:
        """Opened when first needed, so that a refusal leaves an earlier output as it was."""
        if self._out is None:
            progress, target = self.progress, str(Path(self.output).resolve())
            # Without a model, the rows of a file can all be written again; those of a pipe cannot.
            adding = self.state and (Path(self.state).exists() or not self.file)
            keep = sys.maxsize if adding else None
            same = progress.unfinished == self.file and self.mark in progress.marks[-1:]
            if self.file and same and progress.output == target:
                keep = progress.output_size
            added = ["cluster", "anomaly", *["predicted"] * bool(self.label)]
            self._out = GrowingTable(self.output, self.table.names, added, keep)
            progress.output, progress.names = target, list(self.table.names)
            if self.file:
                others = [mark for mark in progress.marks if mark.lines and mark != self.mark]
                progress.marks = [*others, self.mark]
        return self._out

    def _take_early(self, early: Batch | None, batch: Batch) -> Batch:
        """Rows before the first grouping are written at once, and typed when there are enough."""
        rows = batch if early is None else early + batch
        if rows.sound.sum() >= FIRST_GROUPING:
            self._take(rows, written=len(rows) - len(batch))
        elif len(batch):
            blank = np.full(batch.sound.sum(), np.nan)
            self._write(batch, pd.DataFrame({"cluster": -1, "anomaly": blank, "predicted": None}))
        return rows

    def _take(self, batch: Batch, written: int = 0) -> None:
        if not batch.sound.any():
            self._write(batch, pd.DataFrame(columns=["cluster", "anomaly", "predicted"]))
            self.mark, self.unsaved = batch.mark, True
            return
        columns = self.columns
        if self.model is None:
            self.model = columns.new_model(batch)
        elif not columns.readings:
            columns.resume(batch, self.model, self.progress.readings)
        self.progress.readings = columns.readings
        if self._out is None and hasattr(self.model[-1], "labels_"):
            self._checkpoint(opening=True)
        reported = {row for row in batch.faults if row < written}
        frame, batch = self.table.typed(batch, columns.readings, columns.used)
        verdicts = pd.DataFrame(columns=["cluster", "anomaly", "predicted"])
        if len(frame):
            estimator, rows = self.model[-1], frame[columns.used]
            known = len(getattr(estimator, "cluster_sizes_", ()))
            rows = self.model[:-1].transform(rows) if len(self.model) > 1 else rows
            rows = rows if hasattr(estimator, "feature_names_in_") or not known else rows.to_numpy()
            verdicts = estimator.observe(rows, frame[self.label] if self.label else None)
            announce(estimator, [new for new in estimator.new_clusters_ if new >= known])
        self._write(batch, verdicts, written, reported)
        self.mark, self.unsaved = batch.mark, True

    def _write(
        self, batch: Batch, verdicts: pd.DataFrame, start: int = 0, reported: set[int] | None = None
    ) -> None:
        if faults := sorted(batch.faults.keys() - (reported or set())):
            say([f"{batch.faults[row]}; passed through unlabelled." for row in faults], err=True)
            self.malformed += len(faults)
        places = pa.array(batch.sound.cumsum() - 1, mask=~batch.sound)[start:]
        added = {
            "cluster": pa.array(verdicts["cluster"].to_numpy(np.int64)),
            "anomaly": pa.array(verdicts["anomaly"].to_numpy(float).round(4), from_pandas=True),
        }
        if self.label:
            labels = verdicts["predicted"].map(str, na_action="ignore").astype(object)
            added["predicted"] = pa.array(labels, pa.string(), from_pandas=True)
        self.out.write(batch.cells[start:], {name: a.take(places) for name, a in added.items()})

    def _checkpoint(self, finished: bool = False, opening: bool = False) -> None:
        if self.state is None or self.model is None or not hasattr(self.model[-1], "labels_"):
            return
        if self.unsaved or finished or opening:
            progress = self.progress
            progress.output_size = self.out.settle()
            progress.unfinished = None if finished else self.file
            if self.file:
                progress.marks[-1] = self.mark
            save_state(self.model, progress, self.state)
            self.saved_at, self.unsaved = time.monotonic(), False

    def _summarise(self) -> None:
        *first, last = self.out.names.values()
        names = {"first": ", ".join(first), "last": last}
        lines = written_lines(self.output, Written(self.out.rows, self.out.escaped, names))
        if self.malformed:
            lines.append(f"Passed {count(self.malformed, 'malformed row')} through unlabelled.")
        seen, found = (getattr(self.model[-1], n, 0) for n in ("n_samples_seen_", "n_clusters_"))
        lines.append(f"The model has seen {count(seen, 'row')}, in {count(found, 'cluster')}.")
        if seen < FIRST_GROUPING and not found:
            lines.append(f"Clusters start after {FIRST_GROUPING} rows; for fewer, use fit.")
        say(lines, err=self.output == "-")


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
    before = {n: signal.signal(n, hold) for n in numbers if callable(signal.getsignal(n))}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
