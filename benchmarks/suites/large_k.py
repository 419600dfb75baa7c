"""Thousands of clusters on the table that the method was tuned on (249,000 × 384; 0.5 GB)."""

from benchmarks import large_k_race


def run(data):
    large_k_race.run([("MiniLM", 1000), ("MiniLM", 4096)])
