"""The default fit on public data: its J and its time, beside restarts and breathing k-means."""

from functools import partial
from statistics import mean

from benchmarks import kmeans_peers as peers
from benchmarks.harness import Arena, duration, geometric_mean, print_header, print_row, public_rows

SETS = {
    "sipu/s3": 15,
    "sipu/a3": 50,
    "sipu/d31": 31,
    "sipu/unbalance": 8,
    "sipu/birch1": 100,
    "sipu/birch2": 100,
    "tsplib/u1060": 50,
    "tsplib/pcb3038": 100,
    "tsplib/d15112": 25,
    "uci/segmentation": 30,
    "uci/page_blocks": 30,
    "uci/yeast": 40,
    "uci/pendigits": 50,
    "uci/letter": 26,
    "uci/shuttle": 20,
    "uci/skin": 20,
}
CONTENDERS = {
    "densemeans": peers.densemeans_fit,
    "1 run": peers.sklearn_fit,
    "10 restarts": partial(peers.sklearn_fit, n_init=10),
    "bkmeans": peers.bkmeans_fit,
}


def workload(data, name):
    return public_rows(data, name), SETS[name]


def run(data):
    rivals = list(CONTENDERS)[1:]
    gaps, ratios, worst = {name: [] for name in rivals}, {name: {} for name in rivals}, []
    print_header("Data", "k", "Our J", "Our time", *(f"{name}: J, time" for name in rivals))
    with Arena() as arena:
        for name, k in SETS.items():
            n_rows = len(public_rows(data, name))
            times = arena.race(CONTENDERS, partial(workload, data, name), turns=5)
            ours, cells = times.pop("densemeans"), dict.fromkeys(rivals, "skipped")
            for rival, timing in times.items():
                gaps[rival].append(mean(timing.answers) / ours.answers[0] - 1)
                ratios[rival][name, n_rows] = timing.seconds / ours.seconds
                cells[rival] = f"{gaps[rival][-1]:+.2%}, {ratios[rival][name, n_rows]:.1f}×"
            worst.append(
                max(ours.answers[0] / mean(timing.answers) - 1 for timing in times.values())
            )
            print_row(
                [name.split("/")[1], k, f"{ours.answers[0]:.6g}", duration(ours), *cells.values()]
            )
    means = (
        f"{mean(gaps[r] or [0]):+.2%}, {geometric_mean(ratios[r].values()):.1f}×" for r in rivals
    )
    print_row(["**Mean**", "", "", "", *means])
    large = geometric_mean(ratio for (_, n), ratio in ratios["1 run"].items() if n >= 50_000)
    print(f"\nOur J is at most {max(worst):+.2%} from the best peer's.")
    print(f"From 50,000 rows, we are {large:.1f}× as fast as one run of scikit-learn.")
