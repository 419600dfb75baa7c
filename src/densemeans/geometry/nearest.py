"""The nearest centre of each row: screened quickly, with near-ties settled exactly."""

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, lowest_bit, maximum, minimum, splat, sqrt, store, where
from densemeans.engine.rows import Array, Block, Rows, State
from densemeans.geometry.distances import scale_for, squared_distance
from densemeans.geometry.screen import (
    TILE,
    Screen,
    aligned_words,
    encode_centers,
    fill_tile,
    float_screen,
    line_of,
    relative_error,
    tile_distances,
    word_count,
)
from densemeans.geometry.survey import require_finite


@kernel
def find_nearest(
    rows: Array,
    picks: Array,
    centers: Array,
    words: Array,
    screen: Screen,
    found: Array,
    margins: Array,
) -> None:
    """Find the nearest centre of each picked row, ties going to the lowest index.

    Each margin is a lower bound, in the screen's units, on how much farther the next centre is.
    The outputs need a tile's length to spare. A row with no finite distance gets -1.
    """
    n_centers, n_words = len(centers), word_count(rows.shape[1], screen)
    lines, tile = aligned_words(TILE, n_words), aligned_words(n_words, TILE)
    distances, exact = aligned_words(n_centers, TILE), np.empty(TILE)
    error = relative_error(n_words, screen)
    for first in range(0, len(picks), TILE):
        fill_tile(rows, picks, first, len(picks), screen, lines, tile)
        blur = tile_distances(tile, n_words, words, n_centers, screen, distances)
        label, best, second = two_least(distances, n_centers)
        reach = sqrt(best) * (1 + error) + blur + blur
        margin = sqrt(second) * (1 - error) - reach
        store(found, first, label)
        store(margins, first, margin)
        unsure = ~bits(margin > 0) & ((1 << min(len(picks) - first, TILE)) - 1)
        if unsure:
            for lane in range(TILE):
                exact[lane] = np.inf
            limit = reach * reach * (1 + 4 * error)
            for c in range(n_centers):
                rivals = unsure & ~bits(line_of(distances, c) > limit)
                while rivals:
                    lane = lowest_bit(rivals)
                    rivals &= rivals - 1
                    distance = squared_distance(rows, picks[first + lane], centers, c, screen.scale)
                    if distance < exact[lane]:
                        exact[lane], found[first + lane] = distance, c


@inner
def two_least(distances: Array, n_centers: int) -> tuple[Array, Array, Array]:
    """For each lane: the line with the least distance, that distance, and the next least."""
    best = second = splat(np.float32(np.inf), TILE)
    label = splat(np.int32(-1), TILE)
    for c in range(n_centers):
        distance = line_of(distances, c)
        label = where(distance < best, c, label)
        second = minimum(maximum(best, distance), second)
        best = minimum(distance, best)
    return label, best, second


class Nearest:
    """Fixed centres, made ready for labelling any rows."""

    def __init__(self, centers: Array) -> None:
        self.centers = np.array(centers, np.float64, order="C")
        extent = np.ptp(self.centers, axis=0).max() or np.abs(self.centers).max() or 1.0
        self.scale = scale_for(extent)
        self.screen = float_screen(self.centers, self.scale)
        self.words = encode_centers(self.centers, self.screen)

    def label(self, rows: Rows) -> Rows:
        """The rows with ``labels`` in their state. Raises if a cell is not finite."""
        rows = rows.fresh()
        rows.fold(_label_step, self)
        return rows

    def label_block(self, block: Block) -> Array:
        """The labels of one block."""
        n_rows = len(block.values)
        found, margins = np.empty(n_rows + TILE, np.int32), np.empty(n_rows + TILE, np.float32)
        picks = np.arange(n_rows, dtype=np.int32)
        find_nearest(block.values, picks, self.centers, self.words, self.screen, found, margins)
        labels = found[:n_rows]
        if n_rows and labels.min() < 0:
            require_finite(block)
            labels[labels < 0] = 0  # So far away that all the centres tie.
        return labels


def _label_step(block: Block, state: State, nearest: Nearest) -> None:
    state["labels"] = nearest.label_block(block)
