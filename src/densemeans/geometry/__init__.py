"""Distances, nearest centres, per-cluster sums and samples."""
