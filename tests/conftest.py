import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public slides. Tests that need it are skipped without it."""
    folder = os.environ.get("CBAL_TEST_DATA")
    if not folder:
        pytest.skip("CBAL_TEST_DATA is not set")
    return Path(folder)
