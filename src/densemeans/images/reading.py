"""Reading images, volumes and masks, from files or arrays, into one form."""

import gzip
import math
import os
import re
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from densemeans.engine.rows import Array
from densemeans.errors import InputError
from densemeans.outputs import PathLike

MOST_PIXELS = 2**27  # A volume of 512³.
NIFTI = (".nii", ".nii.gz")
_FORMATS = ["PNG", "JPEG", "TIFF"]
_GREY_MODES = ("1", "L", "LA")


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels with their channels last, which of them are ``visible``, and any NIfTI ``header``."""

    values: Array
    name: str = "the image"
    visible: Array | None = None
    header: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without the channels."""
        return self.values.shape[:-1]


def has_suffix(path: PathLike, *suffixes: str) -> bool:
    """Whether the name ends in one of these, in either case."""
    return os.fspath(path).lower().endswith(suffixes)


def import_nibabel() -> Any:
    """The library for NIfTI files, which is optional."""
    try:
        import nibabel
    except ImportError:
        raise InputError("NIfTI files need nibabel: pip install 'densemeans[medical]'") from None
    return nibabel


def as_picture(
    image: Any, channel_axis: int | None = None, name: str = "the image", volume: bool = False
) -> Picture:
    """Check an array. ``volume`` says that a last axis of 3 or 4 is known not to be colour."""
    if isinstance(image, Picture):
        return image
    values = np.asarray(image)
    if values.dtype.kind not in "biuf" or not values.size:
        raise InputError(f"{name} holds no real numbers; give an array of intensities")
    if channel_axis is None and values.shape[2:] in ((3,), (4,)) and not volume:
        raise InputError(
            f"{name} has shape {values.shape}, so it may be in colour: give -1 as the channel "
            "axis. If it is a thin volume, put its short axis first"
        )
    if channel_axis is not None and channel_axis not in range(-values.ndim, values.ndim):
        raise InputError(f"{name} has {values.ndim} axes, so {channel_axis!r} is no channel axis")

    def arranged(array: Array) -> Array:
        return array[..., None] if channel_axis is None else np.moveaxis(array, channel_axis, -1)

    if arranged(values).ndim not in (3, 4):
        raise InputError(
            f"{name} has shape {values.shape}; give 2 or 3 axes of pixels, "
            "and name any further one as the channel axis"
        )
    _check_pixels(arranged(values).shape[:-1], name)
    visible: Any = np.all(~arranged(image.mask), axis=-1) if np.ma.is_masked(image) else None
    return Picture(arranged(values), name, visible)


def as_mask(mask: Any, picture: Picture) -> Array:
    """Where the picture is visible and the mask, if there is one, is not zero."""
    inside = np.ones(picture.shape, bool) if picture.visible is None else picture.visible
    if mask is None:
        return inside
    if isinstance(mask, str | os.PathLike):
        found = read_picture(mask, volume=len(picture.shape) == 3)
        found = replace(found, name=f"the mask {found.name}")
    else:
        found = Picture(np.ma.filled(mask, 0)[..., None], "the mask")
    if found.shape != picture.shape or found.values.dtype.kind not in "biuf":
        raise InputError(
            f"{found.name} has shape {found.shape} and {picture.name} has shape {picture.shape}; "
            "give a mask of numbers with the image's shape"
        )
    if found.header is not None and picture.header is not None:
        affines = found.header.get_best_affine(), picture.header.get_best_affine()
        if not np.allclose(*affines, atol=1e-2):
            raise InputError(
                f"{found.name} and {picture.name} have different affines, so their voxels lie in "
                "different places; resample the mask onto the image"
            )
    return inside & _marked(found)


def _marked(mask: Picture) -> Array:
    bright = (np.nan_to_num(mask.values) != 0).any(axis=-1)
    if has_suffix(mask.name, ".jpg", ".jpeg"):  # Compression leaves faint ripples in the black.
        bright = mask.values.max(axis=-1) > mask.values.max() / 2
    if mask.visible is None:
        return bright
    # A shape painted in black on a transparent layer is a mask too.
    return bright & mask.visible if (bright & mask.visible).any() else mask.visible


def _check_pixels(shape: tuple[int, ...], name: str) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> InputError:
    return InputError(f"{name} is over the limit of {MOST_PIXELS:,} pixels; crop or shrink it")


def read_picture(path: PathLike, channel_axis: int | None = None, volume: bool = False) -> Picture:
    """Read a PNG, JPEG, TIFF, NIfTI or ``.npy`` file. Its size is checked before its pixels."""
    name = os.fspath(path)
    if not Path(path).is_file():
        raise InputError(f"there is no file called {name}; check the name")
    try:
        if has_suffix(path, ".npy"):
            return as_picture(np.load(path, mmap_mode="r"), channel_axis, name, volume)
        if has_suffix(path, *NIFTI):
            return _read_nifti(name, channel_axis)
        return _read_photograph(name)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Decoders raise errors of many kinds on a damaged file.
        raise InputError(
            f"cannot read {name}: it is damaged, or not a PNG, JPEG, TIFF, NIfTI or .npy file of "
            "numbers; save it again in one of those formats"
        ) from error


def _read_nifti(name: str, channel_axis: int | None) -> Picture:
    scan = import_nibabel().load(name)
    shape = scan.shape
    while channel_axis is None and len(shape) > 3 and shape[-1] == 1:
        shape = shape[:-1]
    as_picture(np.broadcast_to(0, shape), channel_axis, name, volume=True)  # Before decompressing.
    values = np.asanyarray(scan.dataobj).reshape(shape)
    if has_suffix(name, ".gz"):  # The checksum is at the end, which nibabel never reaches.
        with gzip.open(name) as file:
            file.seek(scan.dataobj.offset + math.prod(shape) * scan.get_data_dtype().itemsize)
            file.read(2**20)
    return replace(as_picture(values, channel_axis, name, volume=True), header=scan.header)


def _read_photograph(name: str) -> Picture:
    from PIL import Image

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our own limit follows.
        try:
            # Given a name, Pillow maps a plain TIFF into memory, and misreads one that is turned.
            with Path(name).open("rb") as stream:
                file = Image.open(stream, formats=_FORMATS)
                if file.format == "PNG":  # Decoding alone skips the pixels' checksums.
                    file.verify()
                    file = Image.open(stream, formats=_FORMATS)
                n_pages = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
                _check_pixels((n_pages, *file.size), name)
                if [tile.args for tile in file.tile] == ["LA;16B"]:
                    return _read_deep_grey(file, name)
                deep = _is_deep_colour(file)
                values, visible = _decode(file, n_pages, name)
                if deep:
                    file = Image.open(stream, formats=_FORMATS)
                    low = _decode(file, n_pages, name, low_bytes=True)[0]
                    values = values.astype(np.uint16) << 8 | low
        except Image.DecompressionBombError:
            raise _too_large(name) from None
    if len(values) == 1:
        values, visible = values[0], visible[0]
    return Picture(values, name, None if visible.all() else visible)


def _read_deep_grey(file: Any, name: str) -> Picture:
    """Pillow keeps the high bytes of 16-bit grey with alpha. As RGBA, it gives all four bytes."""
    from PIL import ImageOps

    file.tile = [tile._replace(args="RGBA") for tile in file.tile]
    layers = np.asarray(ImageOps.exif_transpose(file)).view(">u2")
    visible = layers[..., 1] > 0
    return Picture(layers[..., :1].astype(np.uint16), name, None if visible.all() else visible)


def _is_deep_colour(file: Any) -> bool:
    return any(re.search(r"RGB[AX]?;16", str(tile.args)) for tile in file.tile)


def _with_bytes_swapped(tile: Any) -> Any:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it gives the low."""
    mode, *rest = [tile.args] if isinstance(tile.args, str) else tile.args
    big = mode.endswith("B") or (mode.endswith("N") and sys.byteorder == "big")
    mode = mode[:-1] + ("L" if big else "B")
    return tile._replace(args=(mode, *rest) if rest else mode)


def _decode(file: Any, n_pages: int, name: str, low_bytes: bool = False) -> tuple[Array, Array]:
    """The pages, upright and with channels last, and where they are not fully transparent."""
    from PIL import ImageOps

    pages: list[Array] = []
    visible = []
    for number in range(n_pages):
        file.seek(number)
        if number and file.tag_v2.get(254, 0) & 1:  # TIFF's mark for a thumbnail of another page.
            continue
        if low_bytes:
            file.tile = [_with_bytes_swapped(tile) for tile in file.tile]
        page = ImageOps.exif_transpose(file)
        if page.mode.startswith(("I", "F")):
            values = np.asarray(page)[..., None]
            shown = values[..., 0] != page.info.get("transparency", np.nan)
        else:
            layers = np.asarray(page.convert("LA" if page.mode in _GREY_MODES else "RGBA"))
            values, shown = layers[..., :-1], layers[..., -1] > 0
        if pages and values.shape != pages[0].shape:
            raise InputError(
                f"the pages of {name} differ in size or colours; save one of them alone"
            )
        pages.append(values)
        visible.append(shown)
    return np.stack(pages), np.stack(visible)
