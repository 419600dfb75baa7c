"""DBSCAN, DBIK-means, IK-means and the dissimilarity of mixed rows."""
