"""What ``densemeans stream`` keeps between runs, beside the model itself."""

import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from densemeans.errors import InputError
from densemeans.storage.models import load, save
from densemeans.tables.appending import Extent
from densemeans.tables.formats.marks import Mark
from densemeans.tables.schema.columns import Reading

# The inputs whose places are remembered: nearly three years of daily ones.
_MOST_MARKS = 1000


@dataclass
class Progress:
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
        saved = dict(getattr(model[-1], "progress_", {}))
        saved = _from_version_0_2(saved) if "output_size" in saved else saved
        progress = Progress(**saved)
        progress.readings = {name: Reading(**p) for name, p in saved.get("readings", {}).items()}
        progress.marks = [Mark(**parts) for parts in saved.get("marks", ())]
        progress.written = Extent(*progress.written)
    except (TypeError, AttributeError, KeyError) as error:
        raise InputError(f"cannot resume from {path}: it is damaged; name a new file") from error
    return model, progress


def _from_version_0_2(saved: dict[str, Any]) -> dict[str, Any]:
    """It kept each input's last line apart from the checksum, and named files by their paths."""
    marks = []
    for mark in saved["marks"]:
        lines, checksum, last = mark["lines"], mark["checksum"], mark["last"]
        ends = [""] if last.endswith(("\n", "\r")) else ["\r\n", "\n"]
        if ends != [""]:  # That line may have been half written.
            marks.append({"lines": max(lines - 1, 0), "checksum": checksum})
        marks += [
            {"lines": lines, "checksum": zlib.crc32((last + end).encode(), checksum)}
            for end in ends
        ]
    unfinished = bool(saved["unfinished"]) and Path(saved["output"]).is_file()
    return {name: saved[name] for name in ("names", "readings")} | {
        "marks": marks,
        "file": (0, 0) if unfinished else None,
        "unfinished": unfinished,
        "written": Extent.of(saved["output"], saved["output_size"]) if unfinished else (),
    }


def save_state(model: Pipeline, progress: Progress, path: str) -> None:
    """One file, replaced whole, so that the model and its place in the input never disagree."""
    latest = replace(progress, marks=progress.marks[-_MOST_MARKS:])
    model[-1].progress_ = asdict(latest) | {"written": tuple(progress.written)}
    save(model, path)
