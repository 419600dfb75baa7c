"""From a table's summary to a step for each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from densemeans.errors import Argument, InputError
from densemeans.tables.preparing.encoders import DrawTexts, Encoder, plan_encoder
from densemeans.tables.preparing.scaling import (
    CATEGORY_DISTANCE,
    MOST_COLUMNS,
    Distribution,
    Floats,
    Scaling,
    choose_scalings,
    in_one_unit,
)
from densemeans.tables.schema.content import Wishes, content_roles
from densemeans.tables.schema.roles import Role, column_roles, distribution, level_counts
from densemeans.tables.schema.summaries import NumberSummary, Summary

SCALES = ("auto", "none", "standard", "minmax", "cosine")
#: The scales that ask for each column to be scaled by itself.
RESCALING = ("standard", "minmax")
# Rarer or further categories are pooled: each would add a coordinate that is nearly always 0.
RARE_SHARE = 0.01
MAX_LEVELS = 40
OTHER = "(other)"
_OTHER_UNIT = "not in the unit of the columns whose shape is compared"


@dataclass(frozen=True)
class Step:
    """How one column is prepared: by a ``scaling`` of its numbers or ranks, or into ``levels``.

    A row's own level has the coordinate ``weight``. By default two levels lie 1 apart. The counts
    are those of the fitted rows. A column of vectors, or the first of those of text, has an
    ``encoder``, which makes the whole matrix.
    """

    role: Role
    scaling: Scaling | None = None
    levels: tuple[str, ...] = ()
    pooled: bool = False
    weight: float = 0.5**0.5
    n_missing: int = 0
    n_categories: int = 0
    encoder: Encoder | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The category that each of a categorical column's coordinates stands for."""
        return (*self.levels, OTHER) if self.pooled else self.levels

    @property
    def features(self) -> list[str]:
        """The names of the coordinates that the column becomes."""
        name, scaling, labels = self.role.name, self.scaling, self.role.labels
        if self.encoder:
            return [f"{name}[{at}]" for at in range(self.encoder.width)]
        if scaling is None:
            return [f"{name}={label}" for label in self.labels]
        if scaling.unit < 0 or len(labels) == 2:  # The name tells which value is the higher one.
            high = scaling.centre + float(f"{scaling.unit * CATEGORY_DISTANCE:.12g}")
            if labels:
                high = min(labels) if scaling.unit < 0 else max(labels)
            return [f"{name}={labels.get(high, format(high, '.10g'))}"]
        return [name]


def encoder_of(steps: Sequence[Step]) -> Encoder | None:
    """The encoder, if the table is clustered by vectors or text."""
    return next((step.encoder for step in steps if step.encoder), None)


def plan_content(
    summary: Summary, scale: str, wishes: Wishes, embed: str | None, draw: DrawTexts
) -> tuple[Step, ...] | None:
    """The steps of a table that is clustered by its vectors or its text. Otherwise None."""
    _check(summary, scale)
    if (roles := content_roles(summary, wishes)) is None:
        return None
    used = [role.name for role in roles if role.kind != "left out"]
    if scale in RESCALING:
        problem = f"column {used[0]!r} is clustered as vectors, which are not scaled; drop "
        raise InputError(problem, Argument("scale", scale))
    encoder = plan_encoder(summary, used, scale == "cosine", embed, draw)
    return tuple(Step(role, encoder=encoder if role.name == used[0] else None) for role in roles)


def _check(summary: Summary, scale: str) -> None:
    if scale not in SCALES:
        raise InputError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}")
    if not summary.rows:
        raise InputError("the table has no rows; give it at least one")


def plan_steps(
    summary: Summary,
    scale: str = "auto",
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    missing_codes: Sequence[float] = (),
) -> tuple[Step, ...]:
    """Decide how each column is prepared. The summary is of rows without the ``missing_codes``."""
    _check(summary, scale)
    roles = column_roles(summary, columns, ignore)
    used = [role for role in roles if role.kind != "left out"]
    numbers = {r.name: _distribution(r, summary) for r in used if r.kind == "number" or r.ranks}
    if scale == "cosine":
        # Centring would turn a row's size into a direction, and so would a column of another unit.
        shared, scale = in_one_unit(numbers), "auto"
        if len(shared) >= len(used) * (MOST_COLUMNS if columns is None else 1):
            numbers, scale = {name: numbers[name] for name in numbers if name in shared}, "none"
            odd = {role.name for role in used} - shared
            roles = tuple(
                Role(r.name, "left out", _OTHER_UNIT) if r.name in odd else r for r in roles
            )
    scalings = choose_scalings(numbers, scale, alone=len(numbers) == len(used))
    steps = []
    for role in roles:
        if role.name in numbers:
            missing = summary.rows - int(numbers[role.name][1].sum())
            step = Step(role, scalings[role.name], n_missing=missing)
        elif role.kind == "category":
            counts = level_counts(summary.columns[role.name], role)
            step = _category_step(role, counts, summary.rows)
            step = (
                replace(step, weight=step.weight * CATEGORY_DISTANCE) if scale == "auto" else step
            )
        else:
            step = Step(role)
        if role.kind == "number" and missing_codes:
            codes = (*role.missing_codes, *missing_codes)
            step = replace(step, role=replace(role, missing_codes=codes))
        steps.append(step)
    return tuple(steps)


def _distribution(role: Role, summary: Summary) -> Distribution:
    column = summary.columns[role.name]
    if isinstance(column, NumberSummary) and not role.ranks:
        return distribution(column, role.missing_codes)
    counts = level_counts(column, role)
    counts[""] = summary.rows - sum(counts.values())
    ranks = role.ranks_of(counts, np.nan)
    kept = ~np.isnan(ranks)
    values, places = np.unique(ranks[kept], return_inverse=True)
    return values, np.bincount(places, np.array(list(counts.values()))[kept]).astype(np.int64)


def level_weights(steps: Sequence[Step]) -> Floats:
    """For each coordinate, its weight if it stands for one category among several, or else 0."""
    return np.array([step.weight * (not step.scaling) for step in steps for _ in step.features])


def _category_step(role: Role, counts: dict[str, int], rows: int) -> Step:
    present = sum(counts.values())
    levels = [label for label, count in counts.items() if count >= RARE_SHARE * present]
    if len(levels) < 2 or len(levels) == len(counts) - 1:
        levels = list(counts)
    kept = tuple(levels[:MAX_LEVELS])
    return Step(
        role,
        None,
        kept,
        len(kept) < len(counts),
        n_missing=rows - present,
        n_categories=len(counts),
    )
