import pytest

import faulty


@pytest.fixture(scope="module")
def server():
    with faulty.server() as running:
        yield running
