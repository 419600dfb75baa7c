"""Core distances: the radius around each point that holds the weight ``min_samples``."""

from densemeans.density.points import Points
from densemeans.engine.progress import announce
from densemeans.neighbors.neighborhoods import Neighborhoods, enough, find_neighborhoods

# A longer list of neighbours costs more than the searches that it spares the spanning
# tree. Searches cost more with more columns, so each column adds one neighbour.
_FEWEST_LISTED, _MOST_LISTED = 4, 16


def core_distances(points: Points, min_samples: int) -> Neighborhoods | None:
    """Each point's core distance as its radius, or None if all points together are too light."""
    if points.weights.sum() < enough(min_samples):
        return None
    announce("Finding core distances")
    listed = min(max(_FEWEST_LISTED + points.values.shape[1], min_samples), _MOST_LISTED)
    return find_neighborhoods(points.tree, points.weights, min_samples, listed, points.n_jobs)
