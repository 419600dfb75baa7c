"""Writing files so that a failure loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from densemeans.errors import InputError

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any long work, an output that is an input or cannot be written."""
    sources = [Path(source) for source in inputs if Path(source).exists()]
    taken: set[Path] = set()
    for output in map(Path, outputs):
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"the output {output} is also an input; choose another name")
        if output.resolve() in taken:
            raise InputError(f"{output} is named for two outputs; give each its own name")
        taken.add(output.resolve())
        with _draft(output):
            pass


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces ``path`` only if the block succeeds."""
    with _draft(Path(path)) as (draft, target):
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def _draft(path: Path) -> Iterator[tuple[Path, Path]]:
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file; give a file name")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    # The name ends like the target's, since writers pick the format from the extension.
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name[-50:]}")
    try:
        if target.exists():
            target.open("ab").close()  # Unlike `os.access`, this sees a lock on Windows.
        draft.touch(exist_ok=False)
        yield draft, target
    except PermissionError as error:
        raise InputError(
            f"cannot write {path}: it or its folder is read-only, or another program has it "
            "open; close it, or choose another name"
        ) from error
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()
