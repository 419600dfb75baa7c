"""Gaussian mixtures: the steps of EM, the guards against collapse, and the search."""
