"""Distances, nearest centres, per-cluster sums, all-pairs sweeps, neighbours and samples."""
