import os
import subprocess
import sys

FIT = """
import hashlib
import numpy as np
from densemeans import KMeans

rng = np.random.default_rng(0)
for n_columns, k in (3, 11), (40, 37):
    X = rng.normal(size=(3000, n_columns)) + rng.integers(5, size=(3000, 1))
    model = KMeans(k).fit(X)
    print(hashlib.sha256(np.append(model.cluster_centers_, model.transform(X))).hexdigest())
"""


def fit(**settings):
    command = [sys.executable, "-c", FIT]
    return subprocess.check_output(command, env=os.environ | settings, text=True).split()


def test_the_plainest_processor_gives_the_same_bits():
    assert len(native := fit()) == 2
    assert fit(NUMBA_CPU_NAME="generic") == native
