import pytest


@pytest.fixture(scope="module")
def server():
    import faulty  # it needs the HTTP clients, which some tests in this folder run without

    with faulty.server() as running:
        yield running
