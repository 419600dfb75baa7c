"""The default seeding: greedy k-means++ on a coreset, with a fixed stream of draws.

Each step draws eight candidates in proportion to w·d², where d is a row's distance to its nearest
centre, and adds the candidate x with the largest gain, Σ w·max(d² − |x − row|², 0). That is high
only where rows are dense and far from every centre so far. A quick fit uses a uniform sample.
"""

import numpy as np

from densemeans.engine.rows import Array
from densemeans.kmeans.greedy import spread_centers
from densemeans.kmeans.large.fit import seed_large
from densemeans.kmeans.problem import Problem
from densemeans.seeding.methods import Seeding

# Centres times sketch columns, which keeps a quick seeding to a small part of a quick fit.
_QUICK_CELLS = 2**15


def density(problem: Problem) -> Array:
    """Pick rows by gain. The sample's order comes from the rows' values, and so the draws do."""
    if seeded := seed_large(problem):
        return seeded[0]
    sample = problem.sample()
    quantizer = problem.space(sample.values, sample).quantizer
    k, rng = problem.n_clusters, np.random.default_rng(0)
    if problem.quick:
        return spread_centers(sample, quantizer, k, rng, sketch_columns=max(_QUICK_CELLS // k, 32))
    return spread_centers(sample, quantizer, k, rng)


SEEDING = Seeding(density, "The gain of Likas, Vlassis and Verbeek 2003, on drawn candidates")
