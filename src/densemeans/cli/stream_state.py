"""What ``densemeans stream`` keeps between runs, beside the model itself."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from densemeans.errors import InputError
from densemeans.storage.models import load, save
from densemeans.tables.columns import Reading
from densemeans.tables.live import Mark

# The files whose places are remembered: nearly three years of daily ones.
_MOST_MARKS = 1000


@dataclass
class Progress:
    """How the input was read, and how far input and output had got at a checkpoint.

    ``unfinished`` is the file that was then being read, whose later rows will be written again.
    """

    names: list[str] = field(default_factory=list)
    readings: dict[str, Reading] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    unfinished: str | None = None
    output: str | None = None
    output_size: int = 0


def load_state(path: str | None) -> tuple[Any, Progress]:
    """The model and its progress; no model if the file does not exist yet."""
    if path is None or not Path(path).exists():
        return None, Progress()
    model = load(path)
    model = model if isinstance(model, Pipeline) else Pipeline([("model", model)])
    if not hasattr(model[-1], "observe"):
        raise InputError(
            f"{path} holds a {type(model[-1]).__name__}, which cannot follow a stream; "
            "name a new file, or a model from `densemeans fit --method dbik`"
        )
    try:
        progress = Progress(**getattr(model[-1], "progress_", {}))
        plain: Any = progress
        progress.readings = {name: Reading(**parts) for name, parts in plain.readings.items()}
        progress.marks = [Mark(**parts) for parts in plain.marks]
    except (TypeError, AttributeError) as error:
        raise InputError(f"cannot resume from {path}: it is damaged; name a new file") from error
    return model, progress


def save_state(model: Pipeline, progress: Progress, path: str) -> None:
    """One file, replaced whole, so that the model and its place in the input never disagree."""
    model[-1].progress_ = asdict(progress) | {
        "marks": list(map(asdict, progress.marks[-_MOST_MARKS:]))
    }
    save(model, path)
