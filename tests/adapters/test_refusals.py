"""The generic middleware refuses a framework around which it would do nothing."""

import bottle
import falcon
import falcon.asgi
import litestar
import pytest
import quart

from common import raises
from sites import Site
from skill_errors import PermissionDeniedError, asgi, wsgi


@pytest.mark.parametrize(
    ("module", "make", "remedy"),
    [
        (asgi, lambda: quart.Quart(__name__), "adapter for Quart"),
        (asgi, lambda: quart.Quart(__name__).asgi_app, "adapter for Quart"),
        (asgi, lambda: litestar.Litestar(logging_config=None), "adapter for Litestar"),
        (asgi, falcon.asgi.App, "skill_errors.Responder"),
        (wsgi, falcon.App, "skill_errors.Responder"),
        (wsgi, bottle.Bottle, "catchall=False"),
        (wsgi, lambda: bottle.Bottle().wsgi, "catchall=False"),
    ],
)
def test_the_refusal_names_the_remedy(module, make, remedy):
    with pytest.raises(TypeError, match=remedy):
        module.SkillErrorMiddleware(make())


def test_litestars_list_of_middleware_is_refused_too():
    @litestar.get("/")
    async def index() -> None: ...

    with pytest.raises(TypeError, match="adapter for Litestar"):
        litestar.Litestar([index], middleware=[asgi.SkillErrorMiddleware], logging_config=None)


def test_the_remedy_for_bottle_works():
    app = bottle.Bottle()
    app.catchall = False
    app.post("/run")(raises(PermissionDeniedError()))
    response = Site(wsgi.SkillErrorMiddleware(app)).post()
    assert response.json()["error"]["code"] == "PERMISSION_DENIED"


def test_a_layer_that_wraps_itself_does_not_hang_the_check():
    def app(environ, start_response):
        raise PermissionDeniedError

    app.app = app
    assert Site(wsgi.SkillErrorMiddleware(app)).post().status_code == 403
