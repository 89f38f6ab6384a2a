import json
import logging
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# DRF and Ninja read the settings as they load. Some tox environments have no Django.
if find_spec("django"):
    import_module("django_setup")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def descriptor():
    return json.loads((Path(__file__).parent / "samples" / "descriptor.json").read_bytes())


@pytest.fixture(autouse=True)
def _keep_the_root_loggers_level():
    """Making a Litestar app lowers it, and later tests would then see httpx's records."""
    level = logging.root.level
    yield
    logging.root.setLevel(level)
