"""Lloyd's loop on up to 128 columns."""

from benchmarks.lloyd_race import race


def run(data):
    race(
        [
            (1000, 4, 5),
            (1_000_000, 3, 64),
            (500_000, 16, 64),
            (200_000, 54, 20),
            (100_000, 128, 256),
        ]
    )
