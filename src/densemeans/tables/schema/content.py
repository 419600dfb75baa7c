"""Whether a table is clustered by its vectors or its text, which other columns then describe."""

from collections.abc import Sequence
from dataclasses import dataclass

from densemeans.errors import Argument, InputError
from densemeans.tables.schema.names import match_names
from densemeans.tables.schema.roles import ASKED, DESCRIBES, PROSE, VECTORS, Role, own_role
from densemeans.tables.schema.summaries import Summary, VectorSummary


@dataclass(frozen=True)
class Wishes:
    """What a user has said of a table's columns. With ``embeds``, a sentence model is named."""

    columns: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    describe: Sequence[str] = ()
    text: Sequence[str] | None = None
    embeds: bool = False


def content_roles(summary: Summary, wishes: Wishes) -> tuple[Role, ...] | None:
    """Every column's role, if some have the kind "vector" or "text". Otherwise None."""
    names = list(summary.columns)
    ignored = set(match_names(wishes.ignore, names))
    unwanted = ignored | set(match_names(wishes.describe, names))
    chosen = set(names if wishes.columns is None else match_names(wishes.columns, names))
    wanted = [name for name in names if name in chosen and name not in unwanted]
    if wishes.text:
        kind, used = "text", _named_text(summary, wishes, unwanted)
    elif wishes.embeds or not (used := _vectors(summary, wanted, wishes.columns is not None)):
        kind, used = "text", _prose(summary, wanted, wishes)
    else:
        kind = "vector"
    if not used:
        return None

    def role(name: str) -> Role:
        if name in used:
            return Role(name, kind)
        reason = ASKED if name in ignored else _reason(summary, name)
        return Role(name, "left out", ASKED if name in unwanted and reason != PROSE else reason)

    return tuple(map(role, names))


def _reason(summary: Summary, name: str) -> str:
    """Why a column is left out beside vectors or text."""
    try:
        role = own_role(name, summary, False)
    except InputError:  # Numbers that are stored as text, which only a distance would mind.
        return DESCRIBES
    return role.reason if role.kind == "left out" else DESCRIBES


def _named_text(summary: Summary, wishes: Wishes, unwanted: set[str]) -> list[str]:
    if wishes.columns is not None:
        raise InputError(Argument("text"), " names the columns to use; drop ", Argument("columns"))
    used = match_names(wishes.text or (), list(summary.columns))
    for name in used:
        if name in unwanted:
            problem = f"column {name!r} is left out, so it cannot be in "
            raise InputError(problem, Argument("text"), "; name it only once")
        if isinstance(summary.columns[name], VectorSummary):
            raise InputError(f"column {name!r} holds vectors, not text; drop ", Argument("text"))
    return used


def _vectors(summary: Summary, wanted: list[str], chosen: bool) -> list[str]:
    found = [name for name in wanted if isinstance(summary.columns[name], VectorSummary)]
    if len(found) > 1 or (found and chosen and len(wanted) > 1):
        other = found[1] if found[1:] else next(name for name in wanted if name != found[0])
        raise InputError(
            f"column {found[0]!r} holds {VECTORS}, which are clustered alone and not together with "
            f"{other!r}; name one of the two in ",
            Argument("columns"),
        )
    return found


def _prose(summary: Summary, wanted: list[str], wishes: Wishes) -> list[str]:
    """The columns of free text, if a sentence model is named or there is nothing else to go by."""
    reasons: dict[str, str] = {}
    for name in wanted:
        reasons[name] = _reason(summary, name)
        rival = reasons[name] != PROSE if wishes.columns is not None else reasons[name] == DESCRIBES
        if rival and not wishes.embeds:
            return []
    found = [name for name in wanted if reasons[name] == PROSE]
    if wishes.embeds and not found:
        problem = " needs text, and no column holds sentences; name one with "
        raise InputError(Argument("embed"), problem, Argument("text"))
    return found
