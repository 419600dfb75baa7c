"""K-means for thousands of clusters, in which a row meets only the centres near its own."""
