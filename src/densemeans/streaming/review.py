"""Holding a stream's clusters against a fair sample of all its rows so far.

The first rows of a sorted or drifting stream set the wrong scales. And a late cluster that touches
an old one joins it, since only rows from both can show the valley between them.
"""

from dataclasses import dataclass, replace

import numpy as np

from densemeans.engine.rows import Array
from densemeans.geometry.draws import Drawn
from densemeans.neighbors.mixed import MixedIndex
from densemeans.streaming.metric import MixedMetric
from densemeans.streaming.micro_clusters import MicroClustering, MicroClusters, RowTally
from densemeans.streaming.novelty import cluster_room, survivors
from densemeans.streaming.stream import match_ids

# In standard errors: chance passes it less than once in a million columns.
_MOVED = 5
# The rows of a fair sample, and of a run, that are averaged: enough to show a shift of about one
# standard deviation in an eighth of the stream, and in the run.
_WATCHED, _POLLED = 1000, 128


@dataclass
class FairSample:
    """Rows drawn from the whole stream; and, at the last review, the rows seen and their means."""

    rows: Drawn
    reviewed: int
    means: Array

    @classmethod
    def of(cls, rows: Drawn, metric: MixedMetric, seen: int) -> "FairSample":
        return cls(rows, seen, _landmarks(metric, rows.values[:_WATCHED]).mean(axis=0))

    def has_moved(self, metric: MixedMetric, seen: int) -> bool:
        """Whether the rows since the last review are unlike those before it."""
        marks = _landmarks(metric, self.rows.values[:_WATCHED])
        return _has_moved(marks, self.means, 1 - self.reviewed / seen)


def are_unlike(earlier: Array, latest: Array, metric: MixedMetric) -> bool:
    """Whether two runs of rows differ by more than chance."""
    earlier, latest = (rows[:: len(rows) // _POLLED + 1] for rows in (earlier, latest))
    marks = _landmarks(metric, np.concatenate([earlier, latest]))
    return _has_moved(marks, marks[: len(earlier)].mean(axis=0), len(latest) / len(marks))


def _landmarks(metric: MixedMetric, values: Array) -> Array:
    """Rows as numbers that can be averaged. A category's code is as good as a random number."""
    points = np.nan_to_num(metric.points(values).astype(np.float64))
    points[:, metric.n_numbers :] = np.frexp(points[:, metric.n_numbers :])[0]
    return points


def _has_moved(marks: Array, means: Array, new_share: float) -> bool:
    """Whether a sample's means have changed by more than chance, now that a share of it is new."""
    error = marks.std(axis=0) * (2 * new_share / len(marks)) ** 0.5
    error += 1 / len(marks)  # A rare value may have left the sample, and its spread with it.
    return bool((abs(marks.mean(axis=0) - means) > _MOVED * error).any())


def redraw(
    clustering: MicroClustering, fresh: MicroClustering, seen: int, max_cells: int
) -> MicroClustering:
    """Take on the scales and clusters of ``fresh``. Those that ``clustering`` lacks get new ids.

    Clusters that ``fresh`` does not show, being rare or hard to tell apart, keep all their
    micro-clusters.
    """
    micros, theirs, count = clustering.micros, fresh.micros, len(clustering.clusters)
    micros = replace(micros, points=fresh.filled_points(micros.values))
    nearest = MixedIndex(micros.points, fresh.metric.n_numbers).nearest(theirs.points)[0]
    former = micros.clusters[nearest]
    ids = match_ids(theirs.clusters, former, theirs.tally.counts, len(fresh.clusters))
    shown = np.isin(micros.clusters, ids)
    lacking = np.unique(theirs.clusters[shown[nearest] & (ids[theirs.clusters] < 0)])
    lacking = lacking[: max(cluster_room(clustering, max_cells), 0)]
    ids[lacking] = count + np.arange(len(lacking))

    wanted = ids[theirs.clusters[fresh.locate(micros.values)[0]]]
    clusters = np.where(shown & (wanted >= 0), wanted, micros.clusters)
    # Among many columns no row is ever far, so a late cluster may have no micro-clusters yet.
    wanted = ids[theirs.clusters]
    misplaced = shown[nearest] & (wanted >= 0) & (clusters[nearest] != wanted)
    values, n_classes = theirs.values[misplaced], micros.tally.votes.shape[1]
    tally = RowTally(
        np.ones(len(values)), np.full(len(values), seen - 1), np.zeros((len(values), n_classes))
    )
    added = MicroClusters(values, theirs.points[misplaced], wanted[misplaced], tally)
    redrawn = replace(micros, clusters=clusters) + added

    totals = clustering.clusters + RowTally.blank(len(lacking), n_classes)
    before, after = (
        micros.tally.pooled(owners, len(totals)) for owners in (micros.clusters, clusters)
    )
    first_seen = redrawn.tally.pooled(redrawn.clusters, len(totals)).first_seen
    totals = RowTally(
        np.maximum(totals.counts + after.counts - before.counts, 0),
        np.append(clustering.clusters.first_seen, first_seen[count:]),
        np.maximum(totals.votes + after.votes - before.votes, 0),
    )
    return MicroClustering(fresh.metric, redrawn[survivors(redrawn, max_cells)], totals)
