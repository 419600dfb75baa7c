import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import densemeans

KERNEL = """
from densemeans.constants import FACTOR
from densemeans.engine.compiling import kernel

@kernel
def scaled(x):
    return x * FACTOR
"""
CALL = """
from densemeans.sample import scaled
print(scaled(2), scaled(0.5), sum(scaled.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package with one small kernel, whose constant is in another file."""
    copy = tmp_path / "densemeans"
    shutil.copytree(Path(densemeans.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])
    (copy / "constants.py").write_text("FACTOR = 3")
    (copy / "sample.py").write_text(KERNEL)
    return copy


def call(package, **settings):
    settings |= {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(package / "kept")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", CALL],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    return done.stdout.strip() or done.stderr


def test_code_is_reused_until_it_is_damaged_or_an_imported_constant_changes(package):
    assert [call(package), call(package)] == ["6 1.5 0", "6 1.5 2"]
    damaged = next(package.glob("kept/*/*.nbc"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert call(package) == "6 1.5 1"
    (package / "constants.py").write_text("FACTOR = 4")
    assert call(package) == "8 2.0 0"


@pytest.mark.parametrize(
    "change",
    [
        "caching.FunctionCache = None",
        "caching.FunctionCache.__init__ = lambda self: None",
        "caching.CompileResultCacheImpl.rebuild = None",
    ],
)
def test_a_change_in_numbas_private_classes_costs_only_a_compilation(package, change):
    assert call(package) == "6 1.5 0"
    changed = f"from numba.core import caching\n{change}\n"
    (package / "__init__.py").write_text(changed)
    assert call(package) == "6 1.5 0"


def test_one_module_alone_reaches_into_numba():
    sources = Path(densemeans.__file__).parent.rglob("*.py")
    reaching = [path.name for path in sources if "numba.core" in path.read_text("utf-8")]
    assert reaching == ["numba_internals.py"]


def test_a_disabled_compiler_is_named(package):
    assert "unset NUMBA_DISABLE_JIT" in call(package, NUMBA_DISABLE_JIT="1")


def test_a_module_imported_from_its_package_counts_too(package):
    (package / "engine/constants.py").write_text("FACTOR = 3")
    imported = KERNEL.replace("constants import FACTOR", "engine import constants")
    (package / "sample.py").write_text(imported.replace("* FACTOR", "* constants.FACTOR"))
    assert call(package) == "6 1.5 0"
    (package / "engine/constants.py").write_text("FACTOR = 4")
    assert call(package) == "8 2.0 0"


def test_the_package_runs_from_a_zip_file(package, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "app"), "zip", tmp_path, "densemeans")
    shutil.rmtree(package)
    assert call(Path(archive, "densemeans"), XDG_CACHE_HOME=str(tmp_path)) == "6 1.5 0"
