"""Saving a fitted model as one zip of JSON and arrays, and loading it without running code."""

import json
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from densemeans import __version__
from densemeans.errors import InputError
from densemeans.fields import Field
from densemeans.outputs import PathLike, atomic_write
from densemeans.storage import format_1
from densemeans.storage.encoding import decode, encode
from densemeans.storage.models import dump_model, load_model

FORMAT = "densemeans-model"
VERSION = 2
MANIFEST = "model.json"
# Room for the labels of 200 million rows, or for memberships of 20 million rows in 10 clusters.
MAX_UNPACKED_BYTES = 2 * 2**30
# Parsed JSON takes some ten times its size in memory. It holds only names and categories.
MAX_MANIFEST_BYTES = 64 * 2**20


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to one file. An earlier file is replaced only by a complete one.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted estimator of densemeans, or a pipeline of `TablePreparer` and one.
    path : str or path
        The file to write, by convention ending in ``.dm``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from densemeans import KMeans, load, save
    >>> model = KMeans(2).fit([[0.0], [1.0], [2.0], [10.0]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "model.dm"))
    ...     load(pathlib.Path(folder, "model.dm")).predict([[9.0]]).tolist()
    [1]
    """
    write_archive(path, model)


def write_archive(path: PathLike, model: Any, checkpoint: Any = None) -> None:
    """As `save`, with the plain values of a stream's ``checkpoint`` beside the model."""
    arrays: dict[str, np.ndarray] = {}
    try:
        load_model(saved := dump_model(model))  # What could not be loaded is not saved.
        content = {"model": encode(saved, arrays), "checkpoint": encode(checkpoint, arrays)}
    except (ValueError, TypeError) as error:
        raise InputError(f"cannot save {path}: {error}") from error
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    manifest = json.dumps(header | content, allow_nan=False).encode()
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        with _new_member(archive, MANIFEST) as member:
            member.write(manifest)
        for name, array in arrays.items():
            with _new_member(archive, name) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        if excess := _excess(archive):
            raise InputError(f"cannot save {path}: {excess}; fit on fewer rows")


def _new_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # ZipInfo's fixed date makes the same model give the same bytes. Arrays are left unpacked:
    # deflating a million labels takes longer than fitting them.
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED if name == MANIFEST else zipfile.ZIP_STORED
    entry.external_attr = 0o644 << 16
    return archive.open(entry, "w", force_zip64=True)


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    estimator or Pipeline
        The fitted model. See `save` for an example.

    Raises
    ------
    InputError
        If the file is absent, foreign, truncated, damaged, too large or of a newer format.
    """
    return read_archive(path)[0]


def read_archive(path: PathLike, checkpoint: Field | None = None) -> tuple[Any, Any]:
    """The model, and its stream's ``checkpoint`` if that is asked for and there is one."""
    try:
        with Path(path).open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(_FOREIGN)
            with zipfile.ZipFile(file) as archive:
                return _read(archive, checkpoint)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot load {path}: {error.strerror}; check the path") from None
    except Exception as error:
        # Damage surfaces from zip, zlib, JSON, NumPy or a constructor, each with its own errors.
        raise InputError(
            f"cannot load {path}: it is truncated or damaged ({str(error)[:200]}); "
            "copy it again, or fit and save the model again"
        ) from error


_FOREIGN = "it is not a densemeans model; give a file that densemeans saved"


def _read(archive: zipfile.ZipFile, checkpoint: Field | None) -> tuple[Any, Any]:
    unread = set(archive.namelist())
    if MANIFEST not in unread:
        raise InputError(_FOREIGN)
    if excess := _excess(archive):
        raise InputError(f"{excess}; save a model fitted on fewer rows")
    with archive.open(MANIFEST) as member:
        manifest = json.loads(member.read(MAX_MANIFEST_BYTES))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(_FOREIGN)
    if manifest["version"] > VERSION:
        raise InputError(
            f"it has format version {manifest['version']}, newer than the version {VERSION} that "
            "this release reads; upgrade densemeans"
        )

    def read_array(name: str) -> np.ndarray:
        # Each member is read once, so that the limit on the unpacked size bounds memory.
        unread.remove(name)
        with archive.open(name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    if old := manifest["version"] == 1:
        manifest = format_1.migrate(manifest)
    model = load_model(decode(manifest["model"], read_array))
    if checkpoint is None or (saved := decode(manifest["checkpoint"], read_array)) is None:
        return model, None
    saved = format_1.migrate_checkpoint(saved) if old else saved
    return model, checkpoint.load(saved, "checkpoint", {})


def _excess(archive: zipfile.ZipFile) -> str | None:
    for what, size, limit in (
        ("the model", sum(entry.file_size for entry in archive.infolist()), MAX_UNPACKED_BYTES),
        (MANIFEST, archive.getinfo(MANIFEST).file_size, MAX_MANIFEST_BYTES),
    ):
        if size > limit:
            return f"{what} unpacks to {size:,} bytes, over the limit of {limit:,}"
    return None
