"""Clusters as dense regions: DBSCAN, and the valleys between groups."""
