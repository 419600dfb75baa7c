"""k = 1,000 on the table that the large-k method was tuned on (249,000 × 384; 0.5 GB)."""

from benchmarks import large_k_race


def run(data):
    large_k_race.run([("MiniLM", 1000)])
