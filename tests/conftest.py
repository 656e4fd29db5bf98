from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def reference_data():
    """Gives the path of a reference file, or skips the test where it is absent."""

    def path(name):
        if not (DATA / name).exists():
            pytest.skip(f"The reference file {name} is absent.")
        return DATA / name

    return path
