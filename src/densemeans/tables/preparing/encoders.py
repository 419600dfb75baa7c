"""Turning a column of vectors, or columns of text, into a table's whole matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from densemeans.errors import InputError
from densemeans.tables.cells.vectors import MOST_AXES
from densemeans.tables.preparing.sentences import SentenceModel, find_model
from densemeans.tables.preparing.terms import joined_texts
from densemeans.tables.preparing.tfidf import Lexicon, learn_lexicon
from densemeans.tables.schema.summaries import Summary, VectorSummary
from densemeans.tables.schema.vectors import stack_vectors, usual_length

#: The longest vector, which bounds what a damaged model can ask for.
MAX_WIDTH = 2**20
#: Gives a draw of the texts in the columns with these names.
DrawTexts = Callable[[list[str]], pd.Series]


@dataclass(frozen=True)
class Encoder:
    """Vectors of a ``width`` and ``dtype``: as stored, or made of text by one of the last two.

    If they are ``directions``, a vector of zeros is no value.
    """

    width: int
    dtype: str = "float32"
    directions: bool = True
    lexicon: Lexicon | None = None
    model: SentenceModel | None = None

    @property
    def embeds(self) -> bool:
        """Whether the vectors are embeddings, which their directions compare best."""
        return bool(self.lexicon or self.model) or self.width > MOST_AXES

    def encode(self, columns: Sequence[pd.Series], out: NDArray[Any]) -> NDArray[np.float32]:
        """Write the rows' vectors, and give 1 for each row that has one. The others are zeros."""
        if embed := self.lexicon or self.model:
            texts = joined_texts(columns)
            places, distinct = pd.factorize(texts.mask(texts == ""))
            out[places < 0] = 0
            if len(distinct):
                out[places >= 0] = embed(distinct.tolist())[places[places >= 0]]
        else:
            stack_vectors(columns[0], out)
        known = ~np.isnan(out).any(axis=1) & (out.any(axis=1) | (not self.directions))
        out[~known] = 0
        return known.astype(np.float32)


def plan_encoder(
    summary: Summary, names: list[str], cosine: bool, embed: str | None, draw: DrawTexts
) -> Encoder:
    """The encoder of the columns with these ``names``."""
    if isinstance(column := summary.columns[names[0]], VectorSummary):
        if not column.lengths:
            raise InputError(f"every vector in column {names[0]!r} is empty; fill or ignore it")
        if (width := usual_length(column.lengths)) > MAX_WIDTH:
            raise InputError(
                f"the vectors in column {names[0]!r} have {width:,} numbers, and the limit is "
                f"{MAX_WIDTH:,}; shorten them, or ignore the column"
            )
        return Encoder(width, column.dtype, cosine)
    if embed is not None:
        model, width = find_model(embed)
        return Encoder(width, model=model)
    lexicon = learn_lexicon(draw(names), names[0])
    return Encoder(lexicon.axes.shape[1], lexicon=lexicon)
