"""Micro-centres: weighted means of near rows, which stand for those rows from then on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from densemeans.engine.rows import Array, frozen, make_block
from densemeans.geometry.codes import float_quantizer
from densemeans.geometry.distances import row_costs
from densemeans.kmeans.large.clusters import tally_of
from densemeans.kmeans.large.levels import nearest_in_groups
from densemeans.kmeans.large.offers import group_rows
from densemeans.kmeans.large.points import Points, encode_points


@dataclass(frozen=True)
class Labelled:
    """Rows or micro-centres of positive weight, and the cluster that each counts for."""

    values: Array
    weights: Array
    labels: Array

    @classmethod
    def joined(cls, parts: tuple[Self, ...]) -> Self:
        """The parts, one after another."""
        columns = zip(*((part.values, part.weights, part.labels) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def costs(self, centers: Array, scale: float) -> tuple[Array, Array]:
        """Each cluster's and each row's share of J, in scaled units."""
        return row_costs(make_block(self.values, self.weights, 0), self.labels, centers, scale)

    def means(self, n_clusters: int) -> tuple[Array, Array]:
        """The mean of each cluster's rows, and their weight."""
        return tally_of(self.values, self.weights, self.labels, n_clusters, 1)[:2]

    def points(self, centers: Array, scale: float) -> Points:
        """The rows as local passes take them."""
        quantizer = float_quantizer(centers, scale)
        values = encode_points(frozen(self.values), np.arange(len(self.values)), quantizer)
        weights = frozen(self.weights / self.weights.mean())
        return Points(frozen(values), weights, False, quantizer, False)


def condense(rows: Labelled, costs: Array, centers: Array, scale: float, count: int) -> Labelled:
    """About ``count`` micro-centres, and at least one for each cluster that has rows.

    Seeds are drawn at even steps through the rows' mass: half is weight, and half their ``costs``.
    Each row joins the nearest seed of its cluster, so no cluster's weight or mean changes.
    """
    groups = group_rows(rows.labels, len(centers))
    masses = rows.weights / rows.weights.sum() + costs / (costs.sum() or 1.0)
    steps = (masses[groups.order] * (count / masses.sum())).cumsum().astype(np.int64)
    drawn = np.diff(steps, prepend=0) > 0
    firsts = groups.bounds[np.flatnonzero(np.diff(groups.bounds))]
    drawn[firsts[~np.logical_or.reduceat(drawn, firsts)]] = True
    seeds, points = groups.order[drawn], rows.points(centers, scale)
    shares = np.bincount(rows.labels[seeds], minlength=len(centers))
    nearest, _ = nearest_in_groups(points, groups, shares, points.values[seeds].astype(float), 1)
    means, weights = Labelled(rows.values, rows.weights, nearest).means(len(seeds))
    kept = weights > 0
    return Labelled(means[kept], weights[kept], rows.labels[seeds[kept]])
