import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public recordings and outside values, which is not part of the project."""
    if not (folder := os.environ.get("CAUSALINFO_REFERENCE_DATA")):
        pytest.skip("CAUSALINFO_REFERENCE_DATA is not set")
    return Path(folder)
