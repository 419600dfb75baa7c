"""Large k on a table that no constant was tuned on (119,000 × 768; 0.7 GB)."""

from benchmarks import large_k_race


def run(data):
    large_k_race.run([("mBERT", 2048)])
