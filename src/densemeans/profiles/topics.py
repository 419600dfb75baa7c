"""What the texts of each cluster are about: its telling words, and its typical texts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from densemeans.profiles.columns import Groups
from densemeans.profiles.fitted import Clustering
from densemeans.profiles.shortening import shorten
from densemeans.tables.preparing.terms import joined_texts, stems, word_options
from densemeans.tables.schema.roles import FREE_TEXT, PROSE

_TERMS, _NAMED, _TYPICAL, _CANDIDATES = 8, 3, 3, 60
# The start of a document says what it is about, and bounds the work.
_READ, _QUOTED = 2000, 300
# A pair of words stands for one of them if it is in this share of that word's texts.
_PAIRED = 0.6


class Term(NamedTuple):
    """A word or two, and the share of texts with it: in one cluster, and in the whole table."""

    text: str
    share: float
    overall: float


@dataclass(frozen=True)
class Topic:
    """One group's terms, the most telling first, and the distinct texts nearest to its middle."""

    terms: list[Term]
    texts: list[str]


def text_columns(clustering: Clustering) -> list[str]:
    """The text that was clustered or, beside vectors, any sentences that may be shown."""
    roles = [role for name, role in clustering.roles.items() if name in clustering.frame]
    used = [role.name for role in roles if role.kind == "text"]
    return used or [role.name for role in roles if role.reason == PROSE]


def find_topics(clustering: Clustering, vectors: NDArray[np.floating]) -> list[Topic] | None:
    """A topic for each group, or None without text. Names, as of word vectors, give no terms."""
    frame, groups, prose = clustering.frame, clustering.groups, text_columns(clustering)
    names = [n for n, role in clustering.roles.items() if role.reason == FREE_TEXT and n in frame]
    if not (columns := prose or names[:1]):
        return None
    rows, owners = groups.sampled
    texts = joined_texts([frame[name].iloc[rows] for name in columns]).str.slice(0, _READ)
    terms = _telling_terms(texts, owners, groups) if prose else None
    parts = np.split(texts.to_numpy(object), np.cumsum(list(map(len, groups.samples)))[:-1])
    return [
        Topic(terms[group] if terms else [], _typical(part, vectors[sample]))
        for group, (part, sample) in enumerate(zip(parts, groups.samples, strict=True))
    ]


def name_topics(topics: Sequence[Topic], ids: Sequence[int]) -> list[str]:
    """A different name for each: its first terms, more where those are alike, or its texts."""
    alike = defaultdict(list)
    for at, topic in enumerate(topics):
        alike[frozenset(term.text for term in topic.terms[:_NAMED])].append(at)
    lengths = {at: _NAMED + 2 * (len(twins) > 1) for twins in alike.values() for at in twins}
    names = pd.Series([_name(topic, lengths[at]) for at, topic in enumerate(topics)], dtype=object)
    pairs = zip(names, names.duplicated(keep=False), ids, strict=True)
    return [f"{name} ({number})" if twin else name for name, twin, number in pairs]


def _name(topic: Topic, length: int) -> str:
    if topic.terms:
        return ", ".join(term.text for term in topic.terms[:length])
    return f"like {', '.join(shorten(t, 24) for t in topic.texts)}" if topic.texts else "no text"


def _typical(texts: NDArray[np.object_], vectors: NDArray[np.floating]) -> list[str]:
    if not len(texts):
        return []
    offsets = vectors - vectors.mean(axis=0, dtype=np.float64)
    ranked = sorted(zip(np.einsum("ij,ij->i", offsets, offsets).tolist(), texts, strict=True))
    distinct = dict.fromkeys(text for _, text in ranked if text)
    return [shorten(text, _QUOTED) for text in islice(distinct, _TYPICAL)]


def _telling_terms(
    texts: pd.Series, owners: NDArray[np.intp], groups: Groups
) -> list[list[Term]] | None:
    """Rank terms by p ln(p / q), for their shares p of a group's texts and q of all texts."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(binary=True, ngram_range=(1, 2), min_df=2, **word_options())
    try:
        present = counter.fit_transform(texts.tolist())
    except ValueError:  # No word comes twice.
        return None
    terms, sizes = counter.get_feature_names_out(), np.bincount(owners, minlength=len(groups.ids))
    members = (np.ones(len(owners)), (owners, np.arange(len(owners))))
    counts = csr_array(csr_array(members, (len(sizes), len(owners))) @ present)
    overall, found = (groups.shares / np.maximum(sizes, 1)) @ counts, []
    for group, size in enumerate(sizes):
        span = slice(*counts.indptr[group : group + 2])
        repeated = counts.data[span] >= min(size, 2)
        places, shares = counts.indices[span][repeated], counts.data[span][repeated] / size
        scores = (shares * np.log(shares / overall[places])).round(9)
        best = np.lexsort([places, -shares, -scores])[:_CANDIDATES]
        ranked = [
            Term(terms[places[at]], float(shares[at]), float(overall[places[at]]))
            for at in best[scores[best] >= 0]
        ]
        found.append(list(islice(_distinct(ranked), _TERMS)))
    return found


def _distinct(ranked: list[Term]) -> Iterator[Term]:
    """The terms that repeat no earlier word, with a word's usual pair in its place."""
    said: set[str] = set()
    for term in ranked:
        pairs = (
            other
            for other in ranked
            if other.share >= _PAIRED * term.share and term.text in _pair(other.text)
        )
        for option in (*pairs, term):
            own = stems(option.text)
            if said.isdisjoint(own) and len(set(own)) == len(own):
                said.update(own)
                yield option
                break


def _pair(text: str) -> list[str]:
    return text.split() if " " in text else []
