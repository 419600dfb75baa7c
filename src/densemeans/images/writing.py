"""Writing a segmentation: its label image, its membership maps and a preview."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from densemeans.engine.rows import Array
from densemeans.errors import InputError
from densemeans.images.reading import NIFTI, Picture, has_suffix, import_nibabel
from densemeans.outputs import PathLike, atomic_write

if TYPE_CHECKING:
    from densemeans.images.segmenting import Segmentation

_TIFF = (".tif", ".tiff")
_PANEL, _GAP = 640, 12  # Pixels: the longer side of a preview's panel, and the space between two.
# Five colours along the viridis scale (Smith and van der Walt, CC0), which is colour-blind-safe.
_SCALE = np.array([[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]])


def check_format(path: PathLike, picture: Picture, content: str) -> None:
    """Refuse a format that cannot hold the "labels", "memberships" or "preview" of this picture."""
    flat = len(picture.shape) == 2
    paged = _TIFF if flat or content == "labels" else ()
    exact = [*([".png"] if flat else []), *paged, ".npy", *NIFTI]
    allowed = [".png", ".jpg", ".jpeg"] if content == "preview" else exact
    if not has_suffix(path, *allowed):
        kind = "an image" if flat else "a volume"
        raise InputError(
            f"cannot write the {content} of {kind} to {path}; end its name in {', '.join(allowed)}"
        )
    if has_suffix(path, *NIFTI):
        import_nibabel()


def membership_paths(path: PathLike, n_segments: int) -> list[Path]:
    """The files of the membership maps. A PNG holds one: maps.png gives maps-1.png and so on."""
    path = Path(path)
    if not has_suffix(path, ".png"):
        return [path]
    return [path.with_stem(f"{path.stem}-{number + 1}") for number in range(n_segments)]


def write_labels(path: PathLike, found: "Segmentation", picture: Picture) -> None:
    """Write segments as 1 to k. 0 is outside the mask, as viewers of label images expect."""
    check_format(path, picture, "labels")
    _write(path, (found.labels + 1).astype(np.min_scalar_type(len(found.centers))), picture)


def write_memberships(path: PathLike, found: "Segmentation", picture: Picture) -> list[Path]:
    """Write a map for each segment, as float32, or in PNG files from 0 to 255."""
    check_format(path, picture, "memberships")
    maps, paths = found.memberships, membership_paths(path, len(found.centers))
    if has_suffix(path, ".png"):
        for number, each in enumerate(paths):
            _write(each, np.rint(maps[..., number] * 255).astype(np.uint8), picture)
    else:
        _write(path, np.moveaxis(maps, -1, 0) if has_suffix(path, *_TIFF) else maps, picture)
    return paths


def _write(path: PathLike, values: Array, picture: Picture) -> None:
    from PIL import Image

    with atomic_write(path) as draft:
        if has_suffix(path, ".npy"):
            with draft.open("wb") as file:
                np.save(file, values)
        elif has_suffix(path, *NIFTI):
            _as_nifti(values, picture.header).to_filename(draft)
        elif has_suffix(path, ".png"):
            Image.fromarray(values).save(draft, "PNG")
        else:
            first, *rest = map(Image.fromarray, values.reshape(-1, *values.shape[-2:]))
            first.save(draft, "TIFF", save_all=True, append_images=rest, compression="tiff_lzw")


def _as_nifti(values: Array, header: Any) -> Any:
    nibabel = import_nibabel()
    if header is None:
        return nibabel.Nifti1Image(values, np.eye(4))
    kind = nibabel.Nifti2Image if isinstance(header, nibabel.Nifti2Header) else nibabel.Nifti1Image
    scan = kind(values, header.get_best_affine(), header, dtype=values.dtype)
    scan.header["cal_min"] = scan.header["cal_max"] = 0  # The display range was the intensities'.
    return scan


def write_preview(path: PathLike, found: "Segmentation", picture: Picture) -> None:
    """Draw the image beside its segments. Of a volume, the slice with most voxels in the mask."""
    from PIL import Image

    check_format(path, picture, "preview")
    values, labels, spacing = _shown_slice(picture, found.labels)
    stops, wanted = np.linspace(0, 1, len(_SCALE)), np.linspace(0, 1, len(found.centers))
    colours = np.column_stack([np.interp(wanted, stops, c) for c in _SCALE.T]).astype(np.uint8)
    white = np.full((1, 3), 255, np.uint8)
    extent = np.multiply(labels.shape, spacing)
    height, width = np.maximum(np.rint(extent * _PANEL / extent.max()), 1).astype(int).tolist()
    sheet = Image.new("RGB", (2 * width + _GAP, height), "white")
    for at, panel in enumerate([_as_bytes(values), np.vstack([colours, white])[labels]]):
        how = Image.Resampling.BOX if max(labels.shape) > _PANEL else Image.Resampling.NEAREST
        sheet.paste(Image.fromarray(panel).resize((width, height), how), (at * (width + _GAP), 0))
    with atomic_write(path) as draft:
        sheet.save(draft, "PNG" if has_suffix(path, ".png") else "JPEG")


def _shown_slice(picture: Picture, labels: Array) -> tuple[Array, Array, Any]:
    values, spacing = picture.values, [1.0, 1.0]
    if labels.ndim == 3 and picture.header is not None:
        # A scan's slices lie along its third axis, and its second axis points up.
        values, labels = (np.swapaxes(array, 0, 2)[:, ::-1] for array in (values, labels))
        spacing = [zoom or 1.0 for zoom in picture.header.get_zooms()[1::-1]]
    if labels.ndim == 3:
        counts = (labels >= 0).sum(axis=(1, 2))
        fullest = np.flatnonzero(counts == counts.max())
        values, labels = values[fullest[len(fullest) // 2]], labels[fullest[len(fullest) // 2]]
    elif picture.visible is not None and values.dtype == np.uint8:
        values = np.where(picture.visible[..., None], values, np.uint8(255))
    return values, labels, spacing


def _as_bytes(values: Array) -> Array:
    """Grey or RGB bytes. Other ranges are stretched, leaving out the most extreme pixels."""
    if values.shape[-1] != 3:
        values = values[..., 0] if values.shape[-1] == 1 else values.mean(axis=-1)
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    values = values.astype(np.float64)
    low, high = np.percentile(values[np.isfinite(values)], [0.5, 99.5])
    return (np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1) * 255).astype(np.uint8)
