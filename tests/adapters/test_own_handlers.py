"""The application's own handlers, in what is particular to each framework."""

import json

import apiflask
import fastapi
import flask
import flask_jwt_extended
import flask_restful
import flask_restx
import ninja
import pytest
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.http import HttpResponse
from django.urls import path
from fastapi.exceptions import ResponseValidationError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.testclient import TestClient, WebSocketDenialResponse
from starlette.websockets import WebSocketDisconnect
from werkzeug.exceptions import Conflict
from werkzeug.exceptions import HTTPException as WerkzeugException

import flask_sites
import skill_errors.ninja
import skill_errors.starlette
from common import raises
from shops import SHOPS, Shop
from sites import Site, django_site, ninja_api
from skill_errors import PermissionDeniedError, SkillError, http_error, to_envelope
from skill_errors.flask import SkillErrors

PATHS = {"paths": ["/run"]}


def code(response):
    return json.loads(response.text)["error"]["code"] if '"error"' in response.text else None


def our_records(caplog):
    return [record for record in caplog.records if record.name == "skill_errors"]


def on_starlette(exc, handlers, **options):
    routes = [Route("/run", raises(exc), methods=["POST"]), WebSocketRoute("/run", denying(exc))]
    app = Starlette(routes=routes, exception_handlers=handlers)
    skill_errors.starlette.install(app, **options)
    return Site(app)


def denying(exc):
    async def endpoint(socket):
        raise exc

    return endpoint


def on_flask(exc, handlers, **options):
    app = flask.Flask(__name__)
    flask_sites.plain(app, raises(exc))
    for cls, handler in handlers.items():
        app.register_error_handler(cls, handler)
    SkillErrors(app, **options)
    return Site(app)


def on_ninja(exc, handlers, **options):
    api = ninja_api()
    api.post("/run")(lambda request: raises(exc)())
    skill_errors.ninja.install(api, **options)
    for cls, handler in handlers.items():
        api.add_exception_handler(cls, handler)
    return django_site([path("", api.urls)])


def starlette_page(request, exc):
    return PlainTextResponse("mine", 418)


def flask_page(*_):
    return {"message": "mine"}, 418


def django_page(request, exc):
    return HttpResponse("mine", status=418)


FRAMEWORKS = [(on_starlette, starlette_page), (on_flask, flask_page), (on_ninja, django_page)]


@pytest.mark.parametrize(
    ("mapped", "handled", "paths", "status"),
    [
        (KeyError, LookupError, ["/run"], 403),
        (KeyError, KeyError, ["/run"], 403),
        (LookupError, KeyError, ["/run"], 418),
        (KeyError, LookupError, None, 403),
        (KeyError, KeyError, None, 418),
        (LookupError, KeyError, None, 418),
        (KeyError, LookupError, ["/other"], 418),
        (KeyError, Exception, ["/other"], 418),
    ],
)
@pytest.mark.parametrize(("build", "page"), FRAMEWORKS)
def test_the_nearer_of_a_mapping_and_a_handler_decides(build, page, mapped, handled, paths, status):
    options = {"paths": paths, "exceptions": {mapped: PermissionDeniedError}}
    assert build(KeyError(), {handled: page}, **options).post().status_code == status


@pytest.mark.parametrize(("build", "page"), FRAMEWORKS)
def test_a_handler_for_protocol_errors_answers_under_paths(build, page):
    assert build(PermissionDeniedError(), {SkillError: page}, **PATHS).post().status_code == 418


@pytest.mark.parametrize(("build", "page"), FRAMEWORKS)
def test_if_a_mapping_fails_the_handlers_page_is_replaced_by_a_crash(build, page, caplog):
    site = build(KeyError(), {KeyError: page}, exceptions={KeyError: raises(OSError())}, **PATHS)
    assert code(site.post()) == "INTERNAL_ERROR"
    assert [record.exc_info[0] for record in our_records(caplog)] == [OSError, KeyError]


class FoundError(WerkzeugException):
    code = 302


@pytest.mark.parametrize(
    ("build", "page", "exc"),
    [
        (on_starlette, starlette_page, HTTPException(302)),
        (on_flask, flask_page, FoundError()),
        (on_ninja, django_page, ninja.errors.HttpError(302, "Found")),
    ],
)
def test_what_is_no_error_keeps_the_handlers_response(build, page, exc):
    handled = WerkzeugException if isinstance(exc, WerkzeugException) else type(exc)
    assert build(exc, {handled: page}, **PATHS).post().status_code == 418


@pytest.mark.parametrize("name", ["fastapi", "flask", "flask-restx", "ninja"])
def test_the_warning_is_not_repeated(name, caplog):
    site = SHOPS[name](Shop(raises(KeyError()), {}))
    for url in ["/skills/run?count=1", "/skills/run?count=x"] * 2:
        site.post(url)
    assert len(our_records(caplog)) == 1


@pytest.mark.parametrize(("build", "page"), FRAMEWORKS)
def test_only_a_broad_handler_is_warned_of_and_by_its_name(build, page, caplog):
    build(KeyError(), {KeyError: page}).post()
    assert our_records(caplog) == []
    build(KeyError(), {Exception: page}).post()
    assert f": {__name__}.{page.__name__}. Give" in caplog.text


# Starlette and FastAPI.


@pytest.mark.parametrize(("exc", "key"), [(HTTPException(409), 409), (KeyError(), Exception)])
def test_the_background_task_of_a_replaced_response_runs(exc, key):
    reported = []

    def page(request, exc):
        return PlainTextResponse("mine", 500, background=BackgroundTask(reported.append, exc))

    assert code(on_starlette(exc, {key: page}, **PATHS).post())
    assert reported == [exc]


def test_a_handler_may_be_an_object_with_an_async_call():
    class Handler:
        async def __call__(self, request, exc):
            return starlette_page(request, exc)

    assert on_starlette(KeyError(), {KeyError: Handler()}, **PATHS).post().text == "mine"


def test_a_bad_response_that_the_application_handles_is_still_a_crash():
    exc = ResponseValidationError([])
    assert code(on_starlette(exc, {type(exc): starlette_page}, **PATHS).post()) == "INTERNAL_ERROR"


@pytest.mark.parametrize("key", [ClientDisconnect, Exception])
def test_a_client_that_has_left_is_no_crash_under_a_handler(key, caplog):
    site = on_starlette(ClientDisconnect(), {key: starlette_page}, **PATHS)
    assert (site.post().text, our_records(caplog)) == ("mine", [])


@pytest.mark.parametrize("page", [starlette_page, raises(HTTPException(401))])
def test_a_handlers_denial_of_a_websocket_is_replaced(page):
    client = TestClient(on_starlette(HTTPException(401), {HTTPException: page}, **PATHS).app)
    with pytest.raises(WebSocketDenialResponse) as denial, client.websocket_connect("/run"):
        pass
    assert code(denial.value) == "AUTH_REQUIRED"


def test_a_handler_may_close_a_websocket_itself():
    async def close(socket, exc):
        await socket.close(4001)

    client = TestClient(on_starlette(HTTPException(401), {HTTPException: close}, **PATHS).app)
    with pytest.raises(WebSocketDisconnect) as closed, client.websocket_connect("/run"):
        pass
    assert closed.value.code == 4001


@pytest.mark.parametrize("exc", [HTTPException(409), KeyError()])
def test_the_handlers_of_a_mounted_application_that_has_started(exc):
    handlers = dict.fromkeys([HTTPException, Exception], starlette_page)
    sub = fastapi.FastAPI(routes=[Route("/", raises(exc))], exception_handlers=handlers)
    assert Site(sub).get("/").text == "mine"
    app = Starlette(routes=[Mount("/run", sub), Mount("/shop", sub)])
    skill_errors.starlette.install(app, **PATHS)
    assert code(Site(app).get("/run/"))
    assert Site(app).get("/shop/").text == "mine"


# Flask.


@pytest.mark.parametrize("paths", [None, ["/run"]])
@pytest.mark.parametrize(("exc", "key"), [(Conflict(), WerkzeugException), (KeyError(), 500)])
def test_a_handler_that_asks_for_the_envelope_makes_only_one(exc, key, paths, caplog):
    reported = []
    handlers = {key: lambda exc: SkillErrors().response(exc) or "mine"}
    site = on_flask(exc, handlers, paths=paths, on_error=lambda *_: reported.append(True))
    assert code(site.post())
    assert (reported, len(our_records(caplog))) == ([True], key == 500)


def test_outside_paths_a_mapped_http_error_goes_to_the_handler_of_its_status():
    class TakenError(Conflict):
        pass

    options = {"paths": ["/other"], "exceptions": {TakenError: PermissionDeniedError}}
    assert on_flask(TakenError(), {409: flask_page}, **options).post().status_code == 418


@pytest.mark.parametrize("loader", ["unauthorized_loader", "invalid_token_loader"])
@pytest.mark.parametrize(("paths", "status"), [(["/run"], 401), (["/other"], 418)])
def test_a_jwt_callback_is_site_wide(loader, paths, status):
    app = flask.Flask(__name__)
    manager = flask_sites.jwt(app, flask_jwt_extended.jwt_required()(print))
    getattr(manager, loader)(flask_page)
    SkillErrors(app, paths=paths)
    headers = {"Authorization": "Bearer x"} if loader == "invalid_token_loader" else {}
    assert Site(app).post(headers=headers).status_code == status


def test_an_apiflask_exception_below_400_keeps_the_processors_response():
    class MovedError(apiflask.HTTPError):
        status_code = 302

    app = apiflask.APIFlask(__name__)
    flask_sites.plain(app, raises(MovedError()))
    app.error_processor(flask_page)
    SkillErrors(app, **PATHS)
    assert Site(app).post().status_code == 418


def test_apiflasks_authentication_is_an_envelope_despite_an_error_processor():
    app = apiflask.APIFlask(__name__)
    flask_sites.plain(app, apiflask.HTTPBasicAuth().login_required(print))
    app.error_processor(flask_page)
    SkillErrors(app, **PATHS)
    response = Site(app).post()
    assert (code(response), response.headers["WWW-Authenticate"][:5]) == ("AUTH_REQUIRED", "Basic")


@pytest.mark.parametrize("extension", [flask_restx, flask_restful])
@pytest.mark.parametrize(("exc", "signals"), [(Conflict(), 0), (KeyError(), 1)])
def test_an_apis_own_handle_error_is_called_only_for_a_crash(extension, exc, signals):
    class Api(extension.Api):
        def handle_error(self, exc):
            return super().handle_error(exc)

    app, signalled = flask.Flask(__name__), []
    flask_sites.resources(extension, app, raises(exc), api_class=Api)
    SkillErrors(app, **PATHS)
    with flask.got_request_exception.connected_to(lambda *_, **__: signalled.append(True)):
        assert code(Site(app).post())
    assert len(signalled) == signals


# Ninja.


def test_a_handler_for_one_of_djangos_other_classes_is_not_site_wide():
    site = on_ninja(ObjectDoesNotExist(), {ObjectDoesNotExist: django_page}, **PATHS)
    assert site.post().text == "mine"
    site = on_ninja(PermissionDenied(), {PermissionDenied: django_page}, **PATHS)
    assert code(site.post()) == "PERMISSION_DENIED"


def test_a_handler_may_leave_djangos_exception_to_django(caplog):
    exc = PermissionDenied()
    assert code(on_ninja(exc, {Exception: raises(exc)}, **PATHS).post()) == "PERMISSION_DENIED"
    assert "Forbidden (Permission denied)" in caplog.text


def test_an_apis_own_mapping_covers_djangos_exceptions():
    site = on_ninja(
        PermissionDenied(), {}, exceptions={PermissionDenied: lambda _: http_error(409)}
    )
    assert code(site.post()) == "CONFLICT"


@pytest.mark.parametrize(
    ("exc", "expected"),
    [(KeyError(), "INTERNAL_ERROR"), (PermissionDeniedError(), "PERMISSION_DENIED")],
)
def test_an_api_may_have_no_handlers_at_all(exc, expected):
    api, reported = ninja_api(), []
    api.post("/run")(lambda request: raises(exc)())
    skill_errors.ninja.install(api, on_error=lambda error, exc, request: reported.append(exc))
    api._exception_handlers = {}
    assert (code(django_site([path("", api.urls)]).post()), reported) == (expected, [exc])


def test_an_extensions_http_error_may_be_mapped():
    class DetailedError(ninja.errors.HttpError):  # it has no `message`, as in django-ninja-extra
        def __init__(self):
            self.status_code, self.detail = 409, "Taken"

    mapping = {DetailedError: lambda exc: http_error(exc.status_code, exc.detail)}
    site = on_ninja(DetailedError(), {DetailedError: django_page}, exceptions=mapping, **PATHS)
    assert site.post().json() == {"error": {"code": "CONFLICT", "message": "Taken"}}
    assert to_envelope(DetailedError())["error"]["code"] == "CONFLICT"
