"""What a stream keeps between runs, beside the model itself."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from densemeans.errors import InputError
from densemeans.estimators.pipelines import ModelView
from densemeans.fields import Count, Each, Flag, Group, Keyed, Text
from densemeans.storage.archive import read_archive, write_archive
from densemeans.tables.formats.marks import Extent, Mark
from densemeans.tables.schema.readings import KINDS, Reading

# The inputs whose places are remembered: nearly three years of daily ones.
_MOST_MARKS = 1000


@dataclass
class Checkpoint:
    """How the input was read, and how far input and output had got. It holds no cell and no path.

    The last mark is in the latest input. If that was a file, ``file`` has a checksum of its name
    and its inode. ``unfinished`` says that the output may hold rows from beyond the mark.
    """

    names: list[str] = field(default_factory=list)
    readings: dict[str, Reading] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    file: tuple[int, int] | None = None
    unfinished: bool = False
    written: Extent = field(default_factory=Extent)


SAVED = Group(
    Checkpoint,
    names=Each(Text(), make=list),
    readings=Keyed(
        Text(),
        Group(
            Reading,
            kind=Text((*KINDS, "empty")),
            decimal=Text((".", ",", "?"), optional=True),
            unit=Text(),
            date_format=Text(optional=True),
            not_missing=Each(Text()),
            note=Text(),
        ),
    ),
    marks=Each(
        Group(Mark, lines=Count(), checksum=Count(), ladder=Each(Count()), ahead=Count()), make=list
    ),
    file=Each(Count(), 2, optional=True),
    unfinished=Flag(),
    written=Group(Extent, size=Count(), checksum=Count()),
)


def load_state(path: str | None) -> tuple[Any, Checkpoint]:
    """The model and its checkpoint; no model if the file does not exist yet."""
    if path is None or not Path(path).exists():
        return None, Checkpoint()
    model, checkpoint = read_archive(path, SAVED)
    if not (method := ModelView.of(model).method).streams:
        raise InputError(
            f"{path} holds a {method.class_name}, which cannot follow a stream; "
            "name a new file, or a saved model of the method dbik"
        )
    model = model if isinstance(model, Pipeline) else Pipeline([("model", model)])
    return model, checkpoint or Checkpoint()


def save_state(model: Pipeline, checkpoint: Checkpoint, path: str) -> None:
    """One file, replaced whole, so that the model and its place in the input never disagree."""
    write_archive(
        path, model, SAVED.dump(replace(checkpoint, marks=checkpoint.marks[-_MOST_MARKS:]))
    )
