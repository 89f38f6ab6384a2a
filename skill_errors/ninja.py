"""The adapter for Django Ninja: `install(api)`, beside Django's middleware."""

from typing import Unpack

from ._adapters.checks import require

require("ninja", extra="ninja")

from ninja import NinjaAPI

from ._adapters.ninja.hooks import hook
from ._core.options import Options

__all__ = ["install"]


def install(api: NinjaAPI, **options: Unpack[Options]) -> None:
    """Make the errors of `api` leave as the envelope.

    If `paths` is given, the envelope replaces the responses of your site-wide exception handlers
    under those prefixes. Otherwise the handlers that you write answer as they did before.

    Args:
        api: The API. Under `ATOMIC_REQUESTS`, a request that gets the envelope is rolled back.
        options: See `Options`. Those that are not given come from the `SKILL_ERRORS` setting.

    Raises:
        ImproperlyConfigured: An option is unknown or wrong.
        RuntimeError: This was already called for `api`.
    """
    hook(api, options)
