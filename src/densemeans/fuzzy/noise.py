"""Estimating an image's noise."""

import math

import numpy as np

from densemeans.engine.rows import Array

_SIGMA_PER_MEDIAN = 1.4826  # Of the absolute value of a Gaussian.
# Chance alone lifts the coarse estimate a little, and a fine pattern lifts it without limit.
# Compressing or blurring synthetic noise lifted it up to fourfold.
_COARSE_SHARE, _MOST_COARSE = 0.85, 4.0


def estimate_noise(values: Array, inside: Array) -> float:
    """The standard deviation of the noise in the pixels ``inside``, with the channels' added.

    Compression and blur make adjacent pixels' noise alike, so every second pixel is judged too.
    """
    fine, coarse, image = 0.0, 0.0, np.zeros(inside.shape, values.dtype)
    alternate = (slice(None, None, 2),) * inside.ndim
    for channel in values.T:
        image[inside] = channel
        fine += _variance(image, inside)
        coarse += _variance(image[alternate], inside[alternate])
    fine, coarse = math.sqrt(fine), math.sqrt(coarse)
    return min(max(_COARSE_SHARE * coarse, fine), _MOST_COARSE * fine)


def _variance(image: Array, inside: Array) -> float:
    """Second differences along every axis cancel smooth shading and straight edges (Immerkær 1996).

    The median ignores what other edges leave.
    """
    axes = [axis for axis, length in enumerate(inside.shape) if length > 2]
    for axis in axes:
        lines = np.moveaxis(inside, axis, 0)
        inside = np.moveaxis(lines[:-2] & lines[1:-1] & lines[2:], 0, axis)
        image = np.diff(image, 2, axis)
    if not axes or not inside.any():
        return 0.0
    sizes = np.abs(image, out=image)[inside]
    sizes.sort()  # Several times quicker than the selection in `np.median`.
    middle = len(sizes) // 2
    return (_SIGMA_PER_MEDIAN * float(sizes[[middle, ~middle]].mean())) ** 2 / 6 ** len(axes)
