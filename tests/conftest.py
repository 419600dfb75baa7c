import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets. Tests that need it skip where it is absent."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DENSEMEANS_DATA", default))
    if not folder.is_dir():
        pytest.skip("set DENSEMEANS_DATA to the folder of public data sets")
    return folder


@pytest.fixture(scope="module")
def client():
    """Two worker processes that listen on the loopback address alone."""
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster,
        Client(cluster) as client,
    ):
        yield client
