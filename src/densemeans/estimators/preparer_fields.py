"""What a `TablePreparer` saves of each column's step, and of the mixture that fills values in."""

from typing import Any

from densemeans.fields import (
    POSITIVE,
    Count,
    Doubles,
    Each,
    Flag,
    Group,
    Number,
    Singles,
    Sizes,
    Text,
    require,
)
from densemeans.tables.preparing.encoders import MAX_WIDTH, Encoder
from densemeans.tables.preparing.filling import Filler
from densemeans.tables.preparing.scaling import Scaling
from densemeans.tables.preparing.sentences import SentenceModel
from densemeans.tables.preparing.steps import MAX_LEVELS, Step
from densemeans.tables.preparing.tfidf import Lexicon
from densemeans.tables.schema.roles import Role


def _step(**fields: Any) -> Step:
    step = Step(**fields)
    role, scaling = step.role, step.scaling
    kind = "category" if step.levels or role.ranks else "number" if scaling else "left out"
    if encoder := step.encoder:
        kind = "text" if encoder.lexicon or encoder.model else "vector"
    elif kind == "left out" and role.kind == "text":  # Joined to an earlier column.
        kind = "text"
    ranked = len(role.words) == len(role.ranks) and (scaling or not role.ranks)
    usable = len(step.levels) <= MAX_LEVELS and (scaling is None or scaling.unit)
    require(role.kind == kind and ranked and usable, f"the step of the column {role.name[:80]!r}")
    return step


def _encoder(**fields: Any) -> Encoder:
    require(fields["width"] <= MAX_WIDTH, "the width of the vectors", "is out of range")
    return Encoder(**fields)


def _lexicon(words: tuple[str, ...], axes: Any) -> Lexicon:
    require(0 < len(words) == len(set(words)), "the lexicon")
    return Lexicon(words, axes)


class _StepGroup(Group):
    """Only a step that has an ``encoder`` states one. Its role shows if it has lost it."""

    def _dump(self, value: Any) -> Any:
        saved = super()._dump(value)
        return {key: item for key, item in saved.items() if key != "encoder" or item is not None}

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        whole = {"encoder": None} | value if isinstance(value, dict) else value
        return super()._load(whole, where, sizes)


STEP = _StepGroup(
    _step,
    role=Group(
        Role,
        name=Text(),
        kind=Text(),
        reason=Text(),
        missing_codes=Each(Number()),
        unit=Text(),
        words=Each(Text()),
        ranks=Each(Number()),
    ),
    scaling=Group(
        Scaling,
        optional=True,
        phrase=Text(),
        fill=Number(optional=True),
        knee=Number(optional=True),
        centre=Number(),
        unit=Number(),
        bend=Number(POSITIVE, optional=True),
        ease=Number(POSITIVE),
        clip=Number(optional=True),
    ),
    levels=Each(Text()),
    pooled=Flag(),
    weight=Number(POSITIVE),
    n_missing=Count(),
    n_categories=Count(),
    encoder=Group(
        _encoder,
        optional=True,
        width=Count(1, "axes"),
        dtype=Text(("float32", "float64")),
        directions=Flag(),
        lexicon=Group(
            _lexicon, optional=True, words=Each(Text(), "words"), axes=Singles("words", "axes")
        ),
        model=Group(
            SentenceModel, optional=True, name=Text(), revision=Text(optional=True), checksum=Text()
        ),
    ),
)
FILLER = Group(
    Filler,
    optional=True,
    origin=Doubles("coordinates"),
    unit=Doubles("coordinates", least=POSITIVE),
    shares=Doubles("components", least=POSITIVE),
    means=Doubles("components", "coordinates"),
    variances=Doubles("components", "coordinates", least=0),
)
