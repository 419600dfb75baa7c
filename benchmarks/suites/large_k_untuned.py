"""Thousands of clusters on tables that no constant was tuned on (768 columns; 1.3 GB)."""

from benchmarks import large_k_race


def run(data):
    large_k_race.run([("GPT-2", 1000), ("GPT-2", 4096), ("mBERT", 2048)])
