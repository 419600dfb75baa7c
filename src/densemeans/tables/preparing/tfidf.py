"""Texts as dense vectors with no download: TF-IDF, reduced by SVD (Deerwester et al. 1990)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from densemeans.engine.once import once
from densemeans.engine.progress import announce
from densemeans.errors import Argument, InputError
from densemeans.geometry.distances import unit_length
from densemeans.tables.preparing.terms import joined_texts, word_options

# The distinct texts that are learnt from, and their commonest words: a model of about 10 MB.
_TEXTS, _WORDS = 50_000, 20_000
# Chosen on CLINC150: fewer part many topics less well, and more make their number harder to find.
_AXES = 128
# With an axis for each text, nothing would tie related words together, and the axes would give the
# texts away.
_TEXTS_PER_AXIS = 5
# A word that only one text has cannot link two.
_LEAST_TEXTS = 2


@dataclass(frozen=True)
class Lexicon:
    """Each of the ``words`` has a row of ``axes``: its direction, times its inverse frequency."""

    words: tuple[str, ...]
    axes: NDArray[np.float32]

    def __call__(self, texts: list[str]) -> NDArray[np.float32]:
        """A vector of unit length for each text, or zeros if it has none of the words."""
        return unit_length(self._counter.transform(texts) @ self.axes)

    @once
    def _counter(self) -> Any:
        return _vectorizer(vocabulary=self.words, use_idf=False, norm=None).fit([""])


def draw_texts(*texts: pd.Series) -> pd.Series:
    """The distinct texts of lowest hash, in that order. Draws can be drawn from again."""
    distinct = pd.concat(texts).drop_duplicates()
    distinct = distinct[distinct != ""]
    hashes = pd.util.hash_array(distinct.to_numpy(object), categorize=False)
    return distinct.iloc[np.argsort(hashes)[:_TEXTS]]


def texts_of(names: list[str], block: pd.DataFrame) -> pd.Series:
    """The draw of a block's texts in these columns."""
    return draw_texts(joined_texts([block[name] for name in names]))


def learn_lexicon(texts: pd.Series, column: str) -> Lexicon:
    """The lexicon of a draw of texts."""
    from sklearn.utils.extmath import randomized_svd

    announce("Counting words")
    vectorizer = _vectorizer(min_df=_LEAST_TEXTS, max_features=_WORDS)
    try:
        weights = vectorizer.fit_transform(texts.tolist())
    except ValueError:
        raise InputError(
            f"no two different texts in column {column!r} share a word to go by; give more rows, "
            "or a sentence model with ",
            Argument("embed"),
        ) from None
    n_axes = min(_AXES, weights.shape[1], max(len(texts) // _TEXTS_PER_AXIS, 2))
    with threadpool_limits(1):  # The rounding of a BLAS varies with its threads.
        _, sizes, axes = randomized_svd(weights, n_axes, random_state=0)
    # The leading axes hold little of a rare word, which would leave the telling words no weight.
    directions = unit_length(np.ascontiguousarray(axes.T * sizes))
    axes = (directions * vectorizer.idf_[:, None]).astype(np.float32)
    return Lexicon(tuple(vectorizer.get_feature_names_out()), axes)


def _vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **word_options(), **options)
