"""Summarising and preparing a Dask collection on its workers."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from densemeans.engine.dask_runner import dense, is_dask_array, join_chunks, row_chunks
from densemeans.engine.filled import packed, unpacked_lazily
from densemeans.geometry.draws import Drawn, join_drawn
from densemeans.tables.preparing.filling import Filler, draw_into, sample_size
from densemeans.tables.preparing.scaling import Floats
from densemeans.tables.preparing.steps import Step, level_weights
from densemeans.tables.preparing.tfidf import draw_texts, texts_of
from densemeans.tables.preparing.transform import coordinates, prepare
from densemeans.tables.schema.missing import Missing, without_missing
from densemeans.tables.schema.names import match_names
from densemeans.tables.schema.summaries import Summary, merge, summarise
from densemeans.tables.schema.vectors import with_typed_vectors

# Partial results are merged in groups of this size, so that only one reaches the driver.
_FAN_IN = 8


class Partitions:
    """A Dask DataFrame or array whose columns go by these names."""

    def __init__(self, X: Any, names: Sequence[str], missing: Missing) -> None:
        self.X, self.names, self.missing = X, pd.Index(names), missing

    def summary(self) -> Summary:
        """The summary of all rows."""
        return _reduced(merge, self._each(summarise))

    def sample(self, steps: Sequence[Step]) -> Drawn:
        """The rows that a filler learns from."""
        join = partial(join_drawn, size=sample_size(len(level_weights(steps))))
        return _reduced(join, self._each(partial(_draw, steps)))

    def texts(self, names: list[str]) -> pd.Series:
        """The draw of the texts in these columns."""
        return _reduced(draw_texts, self._each(partial(texts_of, names)))

    def prepared(self, steps: Sequence[Step], filler: Filler | None) -> Any:
        """The prepared rows as a Dask array. A missing column is refused at once."""
        match_names([s.role.name for s in steps if s.role.kind != "left out"], list(self.names))
        pieces = self._each(partial(_prepare, steps, filler))
        lengths = self.X.chunks[0] if is_dask_array(self.X) else [np.nan] * len(pieces)
        example = np.empty((0, len(level_weights(steps)) + 1))
        return unpacked_lazily(join_chunks(pieces, lengths, example))

    def _each(self, work: Callable[[pd.DataFrame], Any]) -> list[Any]:
        from dask import delayed

        job = delayed((work, self.names, self.missing), traverse=False)
        return [delayed(_apply)(chunk, job) for chunk in row_chunks(self.X)]


def _reduced(join: Callable[[Any, Any], Any], parts: list[Any]) -> Any:
    from dask import delayed

    while len(parts) > 1:
        groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
        parts = [delayed(reduce)(join, group) for group in groups]
    return parts[0].compute()


def _apply(chunk: Any, job: tuple[Callable[[pd.DataFrame], Any], pd.Index, Missing]) -> Any:
    work, names, missing = job
    frame = chunk if isinstance(chunk, pd.DataFrame) else pd.DataFrame(dense(chunk), copy=False)
    return work(without_missing(with_typed_vectors(frame.set_axis(names, axis=1)), missing))


def _draw(steps: Sequence[Step], block: pd.DataFrame) -> Drawn:
    matrix, known = coordinates(steps, block)
    return draw_into(None, matrix, known > 0)


def _prepare(steps: Sequence[Step], filler: Filler | None, block: pd.DataFrame) -> Floats:
    return packed(prepare(steps, filler, block))
