import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("before", "after"),
    [("", "True False"), ("gc.disable()", "False False"), ("gc.freeze()", "True True")],
)
def test_importing_leaves_the_garbage_collector_as_it_was(before, after):
    lines = "import gc", before, "from densemeans import KMeans"
    code = "\n".join([*lines, "print(gc.isenabled(), gc.get_freeze_count() > 1000)"])
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == after
