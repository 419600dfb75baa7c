"""Segmenting images and volumes."""

import math
import os
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from densemeans.engine.once import once
from densemeans.engine.rows import Array, ArrayRows
from densemeans.errors import InputError, plain_interrupts
from densemeans.fuzzy.methods import METHODS, as_settings
from densemeans.fuzzy.pixels import fit_pixels, intensity_order
from densemeans.images.reading import Picture, as_mask, as_picture, read_picture
from densemeans.kmeans.problem import Problem
from densemeans.parameters import check_choice, check_count, check_jobs, check_number
from densemeans.seeding.starts import run_kmeans

MOST_MEMBERSHIPS = 2**30  # Pixels times segments. As float32 they take 4.3 GB.


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The segments of an image, numbered from 0 by rising intensity.

    Attributes
    ----------
    labels : ndarray of the image's shape, without channels
        Each pixel's segment, or -1 outside the mask.
    centers : ndarray of shape (n_segments, n_channels)
    sizes : ndarray of shape (n_segments,)
        The pixels in each segment.
    n_iter : int
    m, smoothing : float or None
        The fuzzifier and the neighbour term's weight, where the method has them.
    """

    labels: Array
    centers: Array
    sizes: Array
    n_iter: int
    m: float | None = None
    smoothing: float | None = None
    _shares: Array | None = field(default=None, repr=False)

    @once
    def memberships(self) -> Array:
        """A last axis of float32 memberships: 0 outside the mask, and 0 or 1 for k-means."""
        k = len(self.centers)
        if self._shares is None:
            return np.eye(k + 1, k, dtype=np.float32)[self.labels]
        if len(self._shares) == self.labels.size:
            return self._shares.reshape(*self.labels.shape, k)
        memberships = np.zeros((*self.labels.shape, k), np.float32)
        memberships[self.labels >= 0] = self._shares
        return memberships


@plain_interrupts()
def segment(
    image: Any,
    n_clusters: int,
    *,
    method: str = "dlfcm",
    mask: Any = None,
    channel_axis: int | None = None,
    m: float | str = "auto",
    smoothing: float | str = "auto",
    max_iter: int = 500,
    tol: float = 1e-5,
    n_jobs: int | None = None,
) -> Segmentation:
    """Split an image or a volume into segments of like intensity or colour.

    Parameters
    ----------
    image : array or path
        Two or three axes, and perhaps one more of channels. A file is PNG, JPEG, TIFF, NIfTI or
        ``.npy``; it is turned as its EXIF data say, and its fully transparent pixels are left out.
    n_clusters : int
    method : str, default="dlfcm"
        "kmeans", "fcm", "weighted-fcm", "fcms", "flicm", "dlfcm", "kfcm", "pcm" or "kpcm".
    mask : array or path, optional
        Non-zero for the pixels to segment. The others have no influence at all.
    channel_axis : int, optional
        The axis of an array that holds colours or bands.
    smoothing : float or "auto", default="auto"
        The weight of the neighbours. "auto" follows the image's noise for "dlfcm", and is 1 for
        "flicm" and 4 for "fcms".
    m, max_iter, tol, n_jobs
        As in :class:`FCM`.

    Returns
    -------
    Segmentation
        With ``labels``, ``memberships`` and ``centers``.

    Examples
    --------
    >>> from densemeans import segment
    >>> segment([[9, 9, 1, 0], [8, 9, 0, 0]], 2).labels.tolist()
    [[1, 1, 0, 0], [1, 1, 0, 0]]
    """
    check_count("n_clusters", n_clusters)
    check_choice("method", method, ["kmeans", *METHODS])
    check_number("smoothing", smoothing, also=["auto"])
    check_jobs(n_jobs)
    settings, pieces = as_settings({"m": m, "max_iter": max_iter, "tol": tol}), METHODS.get(method)
    if smoothing != "auto" and not (pieces and pieces.has_neighbors):
        raise InputError(f"{method} does not smooth; leave smoothing out, or use dlfcm")
    is_path = isinstance(image, str | os.PathLike)
    picture = read_picture(image, channel_axis) if is_path else as_picture(image, channel_axis)
    inside = as_mask(mask, picture)
    _check_size(picture, int(np.count_nonzero(inside)), n_clusters, fuzzy=pieces is not None)
    values, origin, unit = _pixel_rows(picture, inside)
    rows = ArrayRows(values, None, n_jobs)
    rest: tuple
    if pieces is None:
        hard = run_kmeans(Problem(rows, n_clusters), max_iter=max_iter)
        order = intensity_order(hard.sizes, hard.centers)
        labels = order.argsort().astype(np.int32)[hard.labels]
        centers, sizes, rest = hard.centers[order], hard.sizes[order], (hard.n_iter,)
    else:
        given = None if isinstance(smoothing, str) else float(smoothing)
        fit = fit_pixels(rows, inside, n_clusters, pieces, settings, given)
        soft = fit.assignment
        labels, centers, sizes = soft.labels, soft.centers, soft.sizes
        rest = fit.n_iter, fit.m, fit.smoothing, soft.memberships
        if fit.better_m:
            message = f"with m={fit.m:g} some segments coincide; use m={fit.better_m:g}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
    if (found := np.count_nonzero(sizes)) < n_clusters:
        message = f"only {found} of the {n_clusters} segments hold pixels; ask for fewer"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    del rows, values
    grid = np.full(inside.shape, -1, np.int32)
    grid[inside] = labels
    return Segmentation(grid, centers.astype(float) * unit + origin, sizes.astype(int), *rest)


def _check_size(picture: Picture, n_inside: int, n_clusters: int, fuzzy: bool) -> None:
    if n_clusters > n_inside:
        raise InputError(
            f"{n_clusters} segments cannot be made from the {n_inside} pixels of {picture.name} "
            "that are visible and inside the mask; ask for fewer, or check the mask"
        )
    most = MOST_MEMBERSHIPS // math.prod(picture.shape)
    if fuzzy and n_clusters > most:
        raise InputError(
            f"{picture.name} in {n_clusters} segments needs over {MOST_MEMBERSHIPS:,} memberships; "
            f"ask for at most {most}, shrink the image, or use the method kmeans"
        )


def _pixel_rows(picture: Picture, inside: Array) -> tuple[Array, Array, float]:
    """The pixels as float32 rows, and the origin and unit that keep any image in that range."""
    channels = picture.values.shape[-1]
    pixels = picture.values.reshape(-1, channels) if inside.all() else picture.values[inside]
    low, high = (np.array([end(band) for band in pixels.T], float) for end in (np.min, np.max))
    if not np.isfinite(high - low).all():
        place = np.argwhere(inside)[np.isfinite(pixels).all(axis=1).argmin()]
        raise InputError(
            f"pixel {tuple(place.tolist())} of {picture.name} is NaN or infinite; "
            "fill such pixels, or leave them out with a mask"
        )
    origin, unit = np.clip(0.0, low, high), math.ldexp(0.5, math.frexp((high - low).max())[1])
    values = np.empty(pixels.shape, np.float32)
    for band, shift in enumerate(origin):
        values[:, band] = (pixels[:, band] - shift) / unit
    return values, origin, unit
