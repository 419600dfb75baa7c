"""What counts as a word of a text, and which words say nothing of its subject."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

# Scripts without spaces are cut into overlapping pairs of characters: Thai, kana and Han.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Python's \w lacks combining accents, and the vowel signs of Indian scripts.
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"
# No digits, so that no number of a card or a phone is kept.
_WORD = rf"(?=([{_UNSPACED}]{{2}}|(?<!{_LETTER})(?<!\w'){_LETTER}{{2,40}}(?:'t)?(?!{_LETTER})))"
# Words that begin with this many like letters are taken for forms of one word.
_STEM = 5
# scikit-learn's English stop words include these, which can well be a text's subject.
_TELLING = """amount back bill bottom call cry describe detail empty fill find fire found front full
interest mill move name part serious show side system thick thin top twice up"""
_IDLE = """aren't can't couldn't did didn't does doesn't doing don't hadn't hasn't haven't hello hi
isn't just shouldn't thank thanks wasn't weren't won't wouldn't"""


def word_options() -> dict[str, Any]:
    """The arguments with which scikit-learn's vectorizers find words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    idle = ENGLISH_STOP_WORDS.difference(_TELLING.split()).union(_IDLE.split())
    return {"preprocessor": _folded, "token_pattern": _WORD, "stop_words": sorted(idle)}


def stems(term: str) -> list[str]:
    """What a term shares with its words' other forms, or with the pairs that overlap it.

    >>> stems("cards verified"), stems("包裹")
    (['card', 'verif'], ['包', '裹'])
    """
    return [word.removesuffix("s")[:_STEM] for word in re.findall(rf"[{_UNSPACED}]|\S+", term)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def joined_texts(columns: Sequence[pd.Series]) -> pd.Series:
    """Each row's cells as one text, which is empty if they all are."""
    first, *rest = (c.astype("string[pyarrow]").fillna("").reset_index(drop=True) for c in columns)
    for column in rest:
        first = first + "\n" + column
    return first.str.strip()
