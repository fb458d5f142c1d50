import os
import random
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public recordings and outside values, which is not part of the project."""
    if not (folder := os.environ.get("CAUSALINFO_REFERENCE_DATA")):
        pytest.skip("CAUSALINFO_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def damaged_copies():
    """Copies of a file's bytes: with one bit flipped, with a block zeroed, and cut short."""

    def copies(content, flips):
        rng, size = random.Random(0), len(content)
        # Half of the flips hit the start, where a format keeps its structure.
        for place in (rng.randrange(size if turn % 2 else 128) for turn in range(flips)):
            yield content[:place] + bytes([content[place] ^ 1 << rng.randrange(8)]) + content[place + 1 :]
        for place in [*range(0, size, 4096), size - 512]:
            if any(block := content[place : place + 4096]):
                yield content[:place] + bytes(len(block)) + content[place + 4096 :]
            yield content[: place + 100]

    return copies
