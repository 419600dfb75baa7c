"""The mixed dissimilarity and IK-means' pass, as their formulas state them."""

from collections import Counter

import numpy as np


def dissimilarities(rows, points, n_numbers):
    offsets = rows[:, None, :n_numbers].astype(float) - points[None, :, :n_numbers]
    present = np.maximum(np.isfinite(offsets).sum(axis=2), 1)
    differing = (rows[:, None, n_numbers:] != points[None, :, n_numbers:]).sum(axis=2)
    return np.sqrt(np.nansum(offsets**2, axis=2) * n_numbers / present + differing)


def radius_holding(distances, masses, share):
    order = distances.argsort()
    return distances[order][np.searchsorted(masses[order].cumsum(), share * masses.sum())]


def ikmeans_pass(members, rows, n_numbers, threshold):
    """Labels of ``rows``, starting from clusters with these lists of members."""
    labels = []
    for row in rows:
        centres = [
            [*np.mean(own, axis=0)[:n_numbers]]
            + [Counter(column).most_common(1)[0][0] for column in np.transpose(own)[n_numbers:]]
            for own in members
        ]
        distances = dissimilarities(row[None], np.array(centres), n_numbers)[0]
        labels.append(len(members) if distances.min() > threshold else distances.argmin())
        if labels[-1] == len(members):
            members.append([])
        members[labels[-1]].append(row)
    return labels
