"""The transformer that turns a mixed table into a matrix fit for distances."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial, reduce
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from densemeans.engine.dask_runner import is_dask
from densemeans.engine.filled import filled_rows, known_of, note_known
from densemeans.engine.spool import Spool
from densemeans.errors import Argument, InputError
from densemeans.estimators.base import Savable
from densemeans.estimators.coercion import (
    as_frame,
    as_input_errors,
    column_names,
    numbered_names,
    stand_in,
)
from densemeans.estimators.preparer_fields import FILLER, STEP
from densemeans.fields import Each, Field, Keyed, Text, require
from densemeans.geometry.draws import Drawn
from densemeans.outputs import PathLike
from densemeans.tables.preparing.encoders import DrawTexts, Encoder
from densemeans.tables.preparing.filling import Filler, draw_into, learn_filler
from densemeans.tables.preparing.notes import picking_note, step_note
from densemeans.tables.preparing.partitions import Partitions
from densemeans.tables.preparing.steps import (
    RESCALING,
    Step,
    encoder_of,
    level_weights,
    plan_content,
    plan_steps,
)
from densemeans.tables.preparing.tfidf import draw_texts, texts_of
from densemeans.tables.preparing.transform import (
    coordinates,
    filled,
    pick,
    pieces,
    prepare,
    restore,
)
from densemeans.tables.schema.content import Wishes
from densemeans.tables.schema.missing import Missing, without_missing
from densemeans.tables.schema.names import match_names
from densemeans.tables.schema.roles import NUMBERED, Role
from densemeans.tables.schema.summaries import Summary, VectorSummary, merge, summarise
from densemeans.tables.schema.vectors import with_typed_vectors


@dataclass(eq=False, repr=False)
class TablePreparer(TransformerMixin, Savable):
    """Turn a table of numbers, categories and missing values into a matrix, dropping no row.

    Identifiers, dates, free text and constants are left out. Ordered answers become ranks, and
    other categories are one-hot encoded, with rare ones pooled. Missing values, and codes for them
    such as -999, are filled from the rest of their row.

    A column of vectors is the matrix by itself, unscaled. So is text, as TF-IDF or through a
    sentence model, if it is named or is all that the table has.

    Where values are missing, the matrix has an attribute ``known``: the share of each row that was
    there. Our estimators count a row only that far, and label -1 a row without values.

    Parameters
    ----------
    scale : {"auto", "none", "standard", "minmax", "cosine"}, default="auto"
        "auto" standardises by the bulk of each column and compresses its tails, but keeps the
        proportions of columns that plainly share a unit. "cosine", for that metric, takes the
        columns of one unit as they are, if those are most of the table, and is otherwise "auto".
    columns : list of str, optional
        Use exactly these columns. An array's columns are named x0, x1 and so on.
    ignore : list of str, optional
        Leave these columns out, and out of any report.
    describe : list of str, optional
        Leave these columns out, but show them in a report.
    missing : list of numbers or str, optional
        Values that mean "no value" in any column, beside the customary ones.
    text : list of str, optional
        Cluster by the text in these columns, joined.
    embed : str or path, optional
        A sentence model in ONNX for the text, in place of TF-IDF: a folder, or a name on the
        Hugging Face hub such as "all-MiniLM-L6-v2". It needs ``densemeans[text]``.

    Attributes
    ----------
    columns_ : list of str
        The input columns that are used.
    notes_ : dict
        For every input column, what was done to it or why it was left out.
    roles_ : tuple of Role
        Every input column's kind and missing-value codes.
    steps_ : tuple of Step
        Every input column's preparation.
    filler_ : Filler
        The mixture that fills missing values, or None for vectors and text.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": range(4), "age": [30, None, 50, 35], "plan": list("abaa")})
    >>> preparer = TablePreparer().fit(table)
    >>> preparer.get_feature_names_out().tolist()
    ['age', 'plan=b']
    >>> preparer.notes_["age"]
    'standardised; 1 missing, filled from the other columns'
    >>> preparer.transform(table).known.tolist()
    [1.0, 0.5, 1.0, 1.0]
    """

    _saved: ClassVar[dict[str, Field]] = Savable._saved | {
        "steps_": Each(STEP, "features"),
        "notes_": Keyed(Text(), Text()),
        "filler_": FILLER,
    }

    scale: str = "auto"
    _: KW_ONLY
    columns: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    describe: Sequence[str] | None = None
    missing: Sequence[float | str] | None = None
    text: Sequence[str] | None = None
    embed: PathLike | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn how to prepare each column of a pandas, Polars or Dask table, or of an array."""
        if is_dask(X):
            partitions = self._partitions(X, reset=True)
            if not self._plan(partitions.summary(), partitions.texts).encoder_:
                self._learn_filler(partitions.sample(self.steps_))
        else:
            self.plan(summarise(table := self._table(X, reset=True)), [table])
            self.learn_filling([table])
        return self._name_columns(X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`, in less time."""
        if is_dask(X):
            return self.fit(X).transform(X)
        self.plan(summarise(table := self._table(X, reset=True)), [table])._name_columns(X)
        return self._framed(self.learn_matrix([table], len(table)), X)

    def fit_blocks(self, blocks: Iterable[pd.DataFrame]) -> Self:
        """Fit on a table given in blocks, with exactly the result of `fit`.

        Each block is taken once, and waits in a temporary file for a second look.
        """
        summary, spool = Summary(0, {}), Spool()
        for block in blocks:
            spool.append(block := self._table(block, reset=True))
            summary = merge(summary, summarise(block))
        return self.plan(summary, spool).learn_filling(spool)

    def learn_filling(self, blocks: Iterable[pd.DataFrame]) -> Self:
        """The second half of a fit, on the blocks that were summarised."""
        if self.encoder_:
            return self
        drawn, width = None, len(level_weights(self.steps_))
        for piece in (piece for block in blocks for piece in pieces(block, width)):
            matrix, known = coordinates(self.steps_, piece)
            drawn = draw_into(drawn, matrix, known > 0)
        assert drawn is not None
        self._learn_filler(drawn)
        return self

    def learn_matrix(self, blocks: Iterable[pd.DataFrame], n_rows: int) -> NDArray[np.float64]:
        """As `learn_filling`, but give the prepared rows of all the blocks."""
        matrix, start = np.empty((n_rows, len(level_weights(self.steps_))), self.dtype_), 0
        known = np.empty(n_rows, np.float32)
        for block in blocks:
            rows = slice(start, start := start + len(block))
            known[rows] = coordinates(self.steps_, block, matrix[rows])[1]
        if self.encoder_ and not known.any():
            raise InputError(
                f"no row has a vector to go by in column {self.columns_[0]!r}: each is empty, has "
                "NaN or, under the cosine, is all zeros; check how the column was made"
            )
        if self.encoder_:
            return filled_rows(matrix, known)
        return filled(self._learn_filler(draw_into(None, matrix, known > 0)), matrix, known)

    def _learn_filler(self, sample: Drawn) -> Filler:
        filler = learn_filler(sample, level_weights(self.steps_))
        self.filler_: Filler | None = filler
        return filler

    def _name_columns(self, X: Any) -> Self:
        if not column_names(X):
            del self.feature_names_in_
        return self

    def plan(self, summary: Summary, blocks: Iterable[pd.DataFrame]) -> Self:
        """The first half of a fit, on the summary of ``blocks`` that hold no ``missing`` values.

        The blocks themselves are read only for TF-IDF.
        """
        return self._plan(
            summary, lambda names: reduce(draw_texts, map(partial(texts_of, names), blocks))
        )

    def _content_steps(self, summary: Summary, draw: DrawTexts) -> tuple[Step, ...] | None:
        if not isinstance(self.embed, str | os.PathLike | None) or self.embed == "":
            raise InputError(Argument("embed"), f" must be a name or a folder, not {self.embed!r}")
        embed = None if self.embed is None else os.fspath(self.embed)
        unused = _names(self.ignore) or (), _names(self.describe) or ()
        wishes = Wishes(_names(self.columns), *unused, _names(self.text), embed is not None)
        return plan_content(summary, self.scale, wishes, embed, draw)

    def _plan(self, summary: Summary, draw: DrawTexts) -> Self:
        codes = Missing.of(self.missing).codes
        self.steps_: tuple[Step, ...] = self._content_steps(summary, draw) or plan_steps(
            summary, self.scale, *self.chosen_columns(), codes
        )
        self.filler_ = None
        self.notes_ = self.worded_notes()
        self.n_features_in_ = len(self.steps_)
        self.feature_names_in_ = np.array(list(self.notes_), dtype=object)
        return self

    def worded_notes(self, figures: bool = True) -> dict[str, str]:
        """What is done to each column. Without ``figures``, like treatments read alike."""
        codes = Missing.of(self.missing).codes
        return {step.role.name: step_note(step, codes, figures) for step in self.steps_}

    def chosen_columns(self) -> tuple[list[str] | None, list[str]]:
        """The columns that are to be used, if they are named, and those that are not to be."""
        unused = [*(_names(self.ignore) or ()), *(_names(self.describe) or ())]
        return _names(self.text) or _names(self.columns), unused

    @property
    def scales_columns(self) -> bool:
        """Whether each column is to be scaled by itself, so that an array holds no vectors."""
        return self.scale in RESCALING

    @property
    def columns_(self) -> list[str]:
        return [step.role.name for step in self.steps_ if step.role.kind != "left out"]

    @property
    def encoder_(self) -> Encoder | None:
        """What makes the matrix, if the table is clustered by vectors or text."""
        return encoder_of(self.steps_)

    @property
    def dtype_(self) -> np.dtype[Any]:
        """The type of the matrix."""
        return np.dtype(self.encoder_.dtype if self.encoder_ else np.float64)

    @property
    def roles_(self) -> tuple[Role, ...]:
        return tuple(step.role for step in self.steps_)

    @property
    def ignored_(self) -> list[str]:
        """The columns that no report may show."""
        return match_names(_names(self.ignore) or (), list(self.notes_))

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the rows as a C-contiguous matrix, lazy for Dask. Columns are matched by name."""
        check_is_fitted(self)
        if is_dask(X):
            return self._partitions(X, reset=False).prepared(self.steps_, self.filler_)
        return self._framed(prepare(self.steps_, self.filler_, self._table(X, reset=False)), X)

    def _framed(self, matrix: Any, X: Any) -> Any:
        """The DataFrame that `set_output` asks for, made here so that it keeps ``known``."""
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform")
        wanted, known = wanted or get_config()["transform_output"], known_of(matrix)
        if known is None or wanted == "default":
            return matrix
        names = self.get_feature_names_out().tolist()
        if wanted == "polars":
            frame = import_module("polars").DataFrame(np.asarray(matrix), names, orient="row")
        else:
            index = X.index if isinstance(X, pd.DataFrame) else None
            frame = pd.DataFrame(np.asarray(matrix), index, names, copy=False)
        return note_known(frame, known)

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """Return prepared rows or centres in the original units."""
        check_is_fitted(self)
        return restore(self.steps_, np.asarray(X, dtype=np.float64))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the matrix's columns: ``age`` for a number, ``plan=basic`` for a category."""
        check_is_fitted(self)
        names = list(self.notes_) if input_features is None else list(input_features)
        if hasattr(self, "feature_names_in_") and names != list(self.notes_):
            raise InputError("input_features is not equal to feature_names_in_")
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}")
        features = [
            name + feature.removeprefix(step.role.name)
            for name, step in zip(names, self.steps_, strict=True)
            for feature in step.features
        ]
        return np.array(features, dtype=object)

    def _check_saved(self) -> None:
        require([step.role.name for step in self.steps_] == list(self.notes_), "notes_")
        used = [step for step in self.steps_ if step.role.kind != "left out"]
        if {step.role.kind for step in used} & {"vector", "text"}:
            joined = all(s.role.kind == used[0].role.kind and not s.encoder for s in used[1:])
            require(used[0].encoder and joined, "steps_")
        self.filler_ = vars(self).get("filler_")
        self._check_filler(self.filler_)

    def _check_filler(self, filler: Filler | None) -> None:
        if filler is None:
            fills = [step.scaling.fill for step in self.steps_ if step.scaling]
            require(None not in fills, "filler_")
        else:
            require(
                len(filler.shares) and len(filler.unit) == len(level_weights(self.steps_)),
                "filler_",
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _partitions(self, X: Any, reset: bool) -> Partitions:
        return Partitions(X, list(self._named(stand_in(X), reset)), Missing.of(self.missing))

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        return without_missing(with_typed_vectors(self._named(X, reset)), Missing.of(self.missing))

    def _named(self, X: Any, reset: bool) -> pd.DataFrame:
        X = as_frame(X)
        if (reset or hasattr(self, "feature_names_in_")) and (names := column_names(X)):
            return X.set_axis(names, axis=1)
        if reset:
            return X.set_axis(numbered_names(X.shape[1]), axis=1)
        with as_input_errors():
            validate_data(self, X, reset=False, skip_check_array=True)
        return X.set_axis(list(self.notes_), axis=1)


class ColumnPicker(TablePreparer):
    """Give the columns that `TablePreparer` would use as they are, for methods of mixed tables.

    Only codes for a missing value, such as -999, change to NaN, and ordered answers to ranks.
    """

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`."""
        return self.fit(X).transform(X)

    def worded_notes(self, figures: bool = True) -> dict[str, str]:
        """As for `TablePreparer`, with notes of what is done here."""
        used = {role.name: picking_note(role) for role in self.roles_ if role.kind != "left out"}
        return super().worded_notes(figures) | used

    def learn_filling(self, blocks: Iterable[pd.DataFrame]) -> Self:
        """Missing values stay as they are."""
        return self

    def _content_steps(self, summary: Summary, draw: DrawTexts) -> None:
        """Refuse to pass over vectors or text, which would be clustered by any other method."""
        names, (columns, unused) = list(summary.columns), self.chosen_columns()
        wanted = set(match_names(columns or names, names)) - set(match_names(unused, names))
        if self.text or self.embed:
            remedy = Argument("text" if self.text else "embed")
            raise InputError(
                "a method of mixed tables takes no text; use another, or drop ", remedy
            )
        for name in (n for n in names if n in wanted):
            if isinstance(summary.columns[name], VectorSummary):
                raise InputError(
                    f"a method of mixed tables takes no vectors, and column {name!r} holds some; "
                    "use another, or leave the column out with ",
                    Argument("ignore"),
                )

    def _check_filler(self, filler: Filler | None) -> None:
        """It fills nothing."""

    @property
    def scales_columns(self) -> bool:
        """A method of mixed tables does so."""
        return True

    @property
    def changes_nothing(self) -> bool:
        """Whether a method of mixed tables would read the columns in use just so by itself."""
        roles = (role for role in self.roles_ if role.kind != "left out")
        marked = (r.missing_codes or r.unit or r.is_ordered or r.reason == NUMBERED for r in roles)
        return not (self.missing or any(marked))

    def transform(self, X: Any) -> Any:
        """Return the columns in use as a DataFrame."""
        check_is_fitted(self)
        return pick(self.steps_, self._table(X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns in use."""
        check_is_fitted(self)
        return np.array(self.columns_, dtype=object)


def _names(names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else [str(name) for name in names]
