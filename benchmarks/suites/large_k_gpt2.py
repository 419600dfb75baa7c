"""Large k on a table that no constant was tuned on (49,000 × 768; 0.5 GB)."""

from benchmarks import large_k_race


def run(data):
    large_k_race.run([("GPT-2", 1000), ("GPT-2", 4096)])
