"""Cluster profiles, comparing methods, and segmenting images."""
