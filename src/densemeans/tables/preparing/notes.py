"""The wording of what is done to each column. Saved models hold it as text."""

from densemeans.tables.schema.roles import Role

AS_IT_IS, MINMAX, STANDARDISED = "used as it is", "scaled to 0–1", "standardised"
TWO_VALUES, COMPRESSED = "two values", "long tail compressed, then standardised"
IN_PROPORTION = "kept in proportion with the columns that share its unit ({} in all)"
OTHER_UNIT = "not in the unit of the columns whose shape is compared"


def scaled_note(role: Role, phrase: str, missing: int) -> str:
    if len(labels := list(role.labels.items())) > 2:
        ends = (f"{rank:g} ({label})" for rank, label in (labels[0], labels[-1]))
        phrase = f"ranked from {' to '.join(ends)}; {phrase}"
    return phrase + _missing(role, missing)


def category_note(role: Role, count: int, rare: int, missing: int) -> str:
    pooled = f"; the {rare:,} rarest pooled" if rare else ""
    return f"{count:,} categories{pooled}{_missing(role, missing)}"


def left_out_note(role: Role) -> str:
    return f"left out: {role.reason}"


def picking_note(role: Role) -> str:
    """What `picked` does to a column."""
    return ("as ranks" if role.is_ordered else f"as a {role.kind}") + _missing(role, 0)


def _missing(role: Role, filled: int) -> str:
    codes = " and ".join(f"{code:.10g}" for code in role.missing_codes)
    note = f"; {codes} read as missing" if codes else ""
    return f"{note}; {filled:,} missing, filled from the other columns" if filled else note
