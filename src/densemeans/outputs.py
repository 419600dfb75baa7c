"""Writing files so that a failure loses nothing."""

import glob
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from densemeans.errors import InputError

PathLike = str | os.PathLike[str]

# A draft is named after its writer's process, and ends like its target, since writers pick the
# format from the extension.
_DRAFT = re.compile(r"\.densemeans-(\d+)-[0-9a-f]{8}\..*", re.DOTALL)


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


def check_redirections(paths: Iterable[PathLike]) -> None:
    """Refuse a standard output or error that a shell has sent into one of these files."""
    for path in filter(Path.is_file, map(Path, paths)):
        for number, name in (1, "output"), (2, "error"):
            with suppress(OSError):
                if os.path.samestat(os.fstat(number), path.stat()):
                    raise InputError(
                        f"standard {name} goes into {path}, which the command also uses; "
                        "send it to another file"
                    )


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a private temporary path, which replaces ``path`` only if the block succeeds."""
    with _draft(Path(path)) as (draft, target):
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.chmod(stat.S_IMODE(target.stat().st_mode) if target.exists() else _new_mode(target))
        draft.replace(target)


@contextmanager
def sole_writer(path: PathLike) -> Iterator[None]:
    """Refuse a file that another process is adding to. A killed process holds nothing."""
    from filelock import FileLock, Timeout

    target = Path(path).resolve()
    lock = FileLock(target.with_name(f".{target.name[-200:]}.lock"), timeout=0, mode=0o600)
    try:
        lock.acquire()
        Path(lock.lock_file).stat()  # Its last holder may have removed it just as it was locked.
    except (Timeout, FileNotFoundError):
        raise InputError(f"another stream is using {path}; stop it, or name another file") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release.
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def private_folder() -> Iterator[Path]:
    """Yield a temporary folder. If the process is killed, the next one to ask clears it."""
    _clear_drafts(target := Path(tempfile.gettempdir(), "scratch"))
    folder = _name_beside(target)
    folder.mkdir(0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _draft(path: Path) -> Iterator[tuple[Path, Path]]:
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file; give a file name")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    draft = _name_beside(target)
    try:
        if target.exists():
            target.open("ab").close()  # Unlike `os.access`, this sees a lock on Windows.
        _clear_drafts(target)
        draft.touch(0o600, exist_ok=False)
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


def _name_beside(target: Path) -> Path:
    return target.with_name(f".densemeans-{os.getpid()}-{secrets.token_hex(4)}.{target.name[-50:]}")


def _new_mode(target: Path) -> int:
    """The mode that a new file gets there. Reading the umask would change it for other threads."""
    probe = _name_beside(target)
    probe.touch(exist_ok=False)
    try:
        return stat.S_IMODE(probe.stat().st_mode)
    finally:
        probe.unlink()


def _clear_drafts(target: Path) -> None:
    """Delete the drafts of this target that killed processes have left."""
    for draft in target.parent.glob(f".densemeans-*.{glob.escape(target.name[-50:])}"):
        with suppress(OSError, psutil.Error):
            if (match := _DRAFT.fullmatch(draft.name)) and _is_orphan(draft, int(match[1])):
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _is_orphan(draft: Path, writer: int) -> bool:
    if not psutil.pid_exists(writer):
        return True
    # A number is used again, and in a container at every start. Start times are right to a second.
    process = psutil.Process(writer)
    return process.status() == "zombie" or process.create_time() > draft.stat().st_mtime + 2
