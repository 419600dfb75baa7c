"""Putting into words what is done to each column."""

from collections.abc import Collection

from densemeans.tables.preparing.steps import Step
from densemeans.tables.schema.roles import Role


def step_note(step: Step, declared: Collection[float] = (), figures: bool = True) -> str:
    """What a step does. Without ``figures``, columns that are treated alike have the same note.

    Codes that were ``declared`` missing for every column are not repeated.
    """
    role, labels = step.role, list(step.role.labels.items())
    if encoder := step.encoder:
        if encoder.lexicon:
            return (
                f"text, as TF-IDF of {len(encoder.lexicon.words):,} words on {encoder.width} axes"
            )
        how = f"text, by {encoder.model.name} as vectors" if encoder.model else "vectors"
        return f"{how} of {encoder.width:,} numbers" + ", unscaled" * (not encoder.model)
    if role.kind == "text":
        return "text, joined to the text before it"
    if step.scaling:
        parts = [step.scaling.phrase]
        if len(labels) > 2:
            ends = (f"{rank:g} ({label})" for rank, label in (labels[0], labels[-1]))
            parts.insert(0, f"ranked from {' to '.join(ends)}")
    elif step.levels:
        rare = f"the {step.n_categories - len(step.levels):,} rarest" if figures else "rare ones"
        parts = [f"{step.n_categories:,} categories" if figures else "as categories"]
        parts += [f"{rare} pooled"] * step.pooled
    else:
        return f"left out: {role.reason}"
    missing = f"{step.n_missing:,} missing," if figures else "missing values"
    filled = [f"{missing} filled from the other columns"] * bool(step.n_missing)
    return "; ".join(parts + _codes(role, declared) + filled)


def picking_note(role: Role) -> str:
    """What `picked` does to a column."""
    return "; ".join(["as ranks" if role.is_ordered else f"as a {role.kind}", *_codes(role, ())])


def _codes(role: Role, declared: Collection[float]) -> list[str]:
    codes = [f"{code:.10g}" for code in role.missing_codes if code not in declared]
    return [f"{' and '.join(codes)} read as missing"] * bool(codes)
