"""What a `TablePreparer` saves of each column's step, and of the mixture that fills values in."""

from typing import Any

from densemeans.fields import POSITIVE, Count, Doubles, Each, Flag, Group, Number, Text, require
from densemeans.tables.preparing.filling import Filler
from densemeans.tables.preparing.scaling import Scaling
from densemeans.tables.preparing.steps import MAX_LEVELS, Step
from densemeans.tables.schema.roles import Role


def _step(**fields: Any) -> Step:
    step = Step(**fields)
    role, scaling = step.role, step.scaling
    kind = "category" if step.levels or role.ranks else "number" if scaling else "left out"
    ranked = len(role.words) == len(role.ranks) and (scaling or not role.ranks)
    usable = len(step.levels) <= MAX_LEVELS and (scaling is None or scaling.unit)
    require(role.kind == kind and ranked and usable, f"the step of the column {role.name[:80]!r}")
    return step


STEP = Group(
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
