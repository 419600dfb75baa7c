"""The thorough search: many searched starts, recombined (after Gribel and Vidal 2019)."""

from dataclasses import replace
from functools import partial

import numpy as np

from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array
from densemeans.engine.threads import map_tasks
from densemeans.geometry.samples import Sample
from densemeans.geometry.space import Space
from densemeans.kmeans.greedy import spread_centers
from densemeans.kmeans.lloyd import Solution
from densemeans.kmeans.search import Search

# Set so that the whole takes 10 to 50 times as long as the default search.
_POPULATION, _GENERATIONS, _CHILD_PATIENCE = 8, 7, 2.0
# Solutions whose J differs by less than this share count as one, which keeps the population varied.
_SAME = 1e-6


def evolve(sample: Sample, space: Space, start: Array) -> Solution:
    """The best solution bred from ``start`` and from other seedings."""
    population: list[Solution] = []
    alone = replace(space, rows=sample.rows(n_jobs=1))  # The threads take a child each.

    def breed(generation: int, child: int) -> Solution:
        number = generation * _POPULATION + child
        search = Search(sample, alone, number)
        with listening(None):
            if number == 0:
                return search.improve(start)
            if len(population) < 2:
                return search.improve(
                    spread_centers(sample, space.quantizer, len(start), search.rng)
                )
            mother, father = search.rng.permutation(len(population))[:2]
            crossed = _cross(
                population[mother].centers, population[father].centers, search.rng, space
            )
            return search.improve(crossed, _CHILD_PATIENCE)

    for generation in range(_GENERATIONS + 1):
        announce("Searching", generation, _GENERATIONS + 1)
        children = map_tasks(partial(breed, generation), _POPULATION, space.rows.n_jobs)
        population = _survivors(population + children)
    return population[0]


def _cross(mother: Array, father: Array, rng: np.random.Generator, space: Space) -> Array:
    """One parent's centres around a random place, and the other's everywhere else."""
    place, inside = mother[rng.integers(len(mother))], rng.integers(len(mother) // 2 + 1) + 1

    def outward(centers: Array) -> Array:
        squares = np.square((centers - place) * space.quantizer.scale).sum(axis=1)
        return centers[squares.argsort(kind="stable")]

    return np.concatenate([outward(mother)[:inside], outward(father)[inside:]])


def _survivors(solutions: list[Solution]) -> list[Solution]:
    kept: list[Solution] = []
    for solution in sorted(solutions, key=lambda solution: solution.error):
        if not kept or solution.error > kept[-1].error * (1 + _SAME):
            kept.append(solution)
    return kept[:_POPULATION]
