"""The package works wherever it is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import causalinfo as ci

SCRIPT = """
import importlib, pathlib, causalinfo as ci
assert pathlib.Path(ci.__file__).is_relative_to(pathlib.Path.cwd())
for path in pathlib.Path("causalinfo").rglob("*.py"):
    if "numba" in (source := path.read_text("utf-8")) or "compiled" in source:
        importlib.import_module(".".join(path.with_suffix("").parts))
print(ci.simulate.PAIR.sample(5, rng=0).tolist())
"""


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """A file stands where each folder would go, which stops the root user too."""
    package = tmp_path / "causalinfo"
    shutil.copytree(Path(ci.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__"))
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | blocked)
    assert printed.decode().strip() == str(ci.simulate.PAIR.sample(5, rng=0).tolist())
