"""How often a skill really runs, on every adapter. Each case counts its executions."""

import functools
import re
import sqlite3
import sys
from wsgiref.util import setup_testing_defaults

import anthropic
import fastapi
import flask
import flask.views
import flask_restful
import flask_restx
import httpx2
import openai
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.handlers.asgi import ASGIHandler
from django.http import StreamingHttpResponse
from django.test import override_settings
from django.urls import path
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.http import require_POST
from rest_framework import generics
from rest_framework.decorators import action as viewset_action
from rest_framework.decorators import api_view
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView
from rest_framework.viewsets import ViewSet
from starlette.applications import Starlette
from starlette.endpoints import HTTPEndpoint
from starlette.responses import StreamingResponse
from starlette.routing import Mount, Route

import faulty
import skill_errors.asgi
import skill_errors.fastapi
import skill_errors.ninja
import skill_errors.starlette
from asgi_support import body_of, drive
from celery_support import celery_worker
from common import BAN, ENVELOPES, SECRET, SUPPORT, banning, raises, refused
from counting import FORBIDDEN, INVITED, WITHHELD, Counted, Impatient
from own_errors import MaintenanceError
from sites import ABORTS, SITES, Site, django_site, ninja_api
from skill_errors import (
    EndpointUnreachableError,
    Retry,
    SkillError,
    deadline,
    http_error,
    to_envelope,
    upstream,
)
from skill_errors.flask import SkillErrors

plain = deadline(ms=60_000)
safe = deadline(ms=60_000, idempotent=True)
every_site = pytest.mark.parametrize("site", SITES)


def reworded():
    try:
        refused()
    except SkillError as error:
        raise EndpointUnreachableError("Payments are down") from error


def after_a_ban():
    with upstream(retry=BAN):
        pass
    raise EndpointUnreachableError


class CardDeclinedError(SkillError):
    code = "CARD_DECLINED"
    status = 402


def declined():
    with upstream():
        raise CardDeclinedError from ConnectionResetError()


def outage(*_):
    raise sqlite3.OperationalError(SECRET)


MAPPED = {"exceptions": {sqlite3.OperationalError: EndpointUnreachableError}}
HINTED = {"exceptions": {sqlite3.Error: lambda _: EndpointUnreachableError(retry=Retry(1, 5))}}

# name: (the failure, the options, the status, the charges)
CASES = {
    "a helper that declares itself safe": (safe(refused), {}, 502, WITHHELD),
    "a mapped exception": (outage, MAPPED, 503, WITHHELD),
    "a mapped exception with a hint": (outage, HINTED, 503, INVITED),
    "a mapped exception under a ban": (banning(outage), HINTED, 503, FORBIDDEN),
    "a raised error": (raises(EndpointUnreachableError), {}, 503, INVITED),
    "a raised error under a ban": (banning(raises(EndpointUnreachableError)), {}, 503, FORBIDDEN),
    "a raised error after a ban": (plain(after_a_ban), {}, 503, FORBIDDEN),
    "a reworded error": (reworded, {}, 503, WITHHELD),
    "an own code with a 503": (raises(MaintenanceError), {}, 503, WITHHELD),
    "a declined card": (declined, {}, 402, FORBIDDEN),
    "the option": (refused, {"idempotent": True}, 502, INVITED),
    "the option's function": (refused, {"idempotent": lambda _: True}, 502, INVITED),
    "a result that is only truthy": (refused, {"idempotent": lambda _: "key"}, 502, WITHHELD),
    "a function that fails": (refused, {"idempotent": raises(KeyError)}, 502, WITHHELD),
    "the option under a ban": (banning(refused), {"idempotent": True}, 502, FORBIDDEN),
    "the option and a crash": (raises(KeyError), {"idempotent": True}, 500, FORBIDDEN),
}


@every_site
@pytest.mark.parametrize("case", CASES)
def test_the_executions(site, case):
    fail, options, status, charges = CASES[case]
    skill = Counted(fail)
    assert (skill.run_on(SITES[site](skill, **options)), skill.error.status) == (charges, status)


@pytest.mark.parametrize("site", ABORTS)
def test_a_frameworks_429_invites_a_retry_unless_it_is_banned(site):
    def abort():
        raise ABORTS[site](429, "Slow down")

    for fail, charges in ((abort, INVITED), (banning(abort), FORBIDDEN)):
        skill = Counted(fail)
        assert skill.run_on(SITES[site](skill)) == charges


@every_site
def test_a_suspended_generator_leaves_nothing_for_the_next_request(site):
    def events():
        with upstream():
            yield

    suspended, skill = events(), Counted(refused)
    assert SITES[site](safe(lambda _: next(suspended))).post().status_code == 200
    assert skill.run_on(SITES[site](skill)) == WITHHELD


@every_site
def test_a_mapped_5xx_is_logged_under_its_id(site, caplog):
    error = SITES[site](outage, **MAPPED).post().json()["error"]
    (record,) = [record for record in caplog.records if record.name == "skill_errors"]
    assert record.error_id == error["details"]["error_id"]
    assert record.getMessage().startswith("OperationalError was mapped to ENDPOINT_UNREACHABLE")
    assert (SECRET in str(error), SECRET in record.getMessage()) == (False, False)
    assert "in outage" in caplog.text
    assert f"sqlite3.OperationalError: {SECRET}" in caplog.text


@every_site
def test_the_options_function_gets_the_request_that_on_error_gets(site):
    seen = []
    options = {"idempotent": seen.append, "on_error": lambda *given: seen.append(given[2])}
    SITES[site](lambda _: refused(), **options).post()
    assert len(seen) == 2
    assert type(seen[0]) is type(seen[1])


@every_site
@pytest.mark.parametrize("sdk", [openai.OpenAI, anthropic.Anthropic])
@pytest.mark.parametrize(
    "fail", [refused, *map(raises, (KeyError, SkillError, MaintenanceError, http_error(409)))]
)
def test_an_sdk_that_calls_us_does_not_repeat_the_call(site, sdk, fail):
    skill = Counted(fail)
    app = SITES[site](skill)

    def forward(_):
        response = app.post()
        return httpx2.Response(response.status_code, headers=dict(response.headers), json={})

    http = httpx2.Client(transport=httpx2.MockTransport(forward), trust_env=False)
    client = sdk(base_url="http://127.0.0.1", api_key="dummy", http_client=http)
    with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)):
        client.post("/run", cast_to=object)
    assert (skill.charges, client.max_retries) == (1, 2)


# Each kind of view. `declare` decorates the view, which calls `action()`.


def passing(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


def view_for(declare, action):
    def run(*_, **__):
        action()

    return declare(run)


def class_for(base, declare, action, **attributes):
    return type("Run", (base,), {"post": view_for(declare, action), **attributes})


def on_starlette(*routes):
    app = Starlette(routes=routes)
    skill_errors.starlette.install(app, **MAPPED)
    return Site(app)


def on_fastapi(declare, action, *, is_async=False, hook=skill_errors.fastapi.install):
    async def arun():
        action()

    app, router = fastapi.FastAPI(), fastapi.APIRouter()
    router.post("/run")(declare(arun if is_async else lambda: action()))
    app.include_router(router)
    hook(app, **MAPPED)
    return Site(app)


def added_middleware(app, **options):
    app.add_middleware(skill_errors.asgi.SkillErrorMiddleware, **options)


def on_flask(add_view, ours_first=True):
    app = flask.Flask(__name__)
    steps = [lambda: SkillErrors(app, **MAPPED), lambda: add_view(app)]
    for step in steps if ours_first else reversed(steps):
        step()
    return Site(app)


def flask_view(view):
    return on_flask(lambda app: app.post("/run")(view))


def flask_resource(extension, ours_first, declare, action):
    resource = class_for(extension.Resource, declare, action)
    return on_flask(lambda app: extension.Api(app).add_resource(resource, "/run"), ours_first)


def on_django(view, *handler):
    return django_site([path("run", view)], *handler, SKILL_ERRORS=MAPPED)


def django_async_class(declare, action):
    class Run(View):
        @declare
        async def post(self, request):
            action()

    return on_django(Run.as_view(), ASGIHandler)


def django_method_decorator(base, name, declare, action):
    cls = class_for(base, passing, action)
    return on_django(method_decorator(declare, name=name)(cls).as_view())


def drf_viewset(declare, action):
    cls = type("Run", (ViewSet,), {"create": view_for(declare, action)})
    return on_django(cls.as_view({"post": "create"}))


def drf_extra_action(declare, action):
    run = viewset_action(["post"], detail=False)(view_for(declare, action))
    router = SimpleRouter(trailing_slash=False)
    router.register("", type("Run", (ViewSet,), {"run": run}), basename="skills")
    return django_site([path("run", router.urls[0].callback)], SKILL_ERRORS=MAPPED)


def drf_generic(base, name, declare, action):
    return on_django(type("Run", (base,), {name: view_for(declare, action)}).as_view())


def on_ninja(ours_first, declare, action):
    def run(request):
        action()

    api = ninja_api()
    steps = [
        lambda: skill_errors.ninja.install(api, **MAPPED),
        lambda: api.put("/run")(safe(lambda request: None)),
        lambda: api.post("/run")(declare(run)),
    ]
    for step in steps if ours_first else reversed(steps):
        step()
    return django_site([path("", api.urls)])


def route(endpoint):
    return Route("/run", endpoint, methods=["POST"])


partial = functools.partial
VIEWS = {
    "starlette": lambda *how: on_starlette(route(view_for(*how))),
    "starlette class": lambda *how: on_starlette(route(class_for(HTTPEndpoint, *how))),
    "starlette mount": lambda *how: on_starlette(
        Mount("", Starlette(routes=[route(view_for(*how))]))
    ),
    "fastapi": on_fastapi,
    "fastapi async": partial(on_fastapi, is_async=True),
    "fastapi add_middleware": partial(on_fastapi, hook=added_middleware),
    "flask": lambda *how: flask_view(view_for(*how)),
    "flask decorated": lambda *how: flask_view(passing(view_for(*how))),
    "flask class": lambda *how: flask_view(class_for(flask.views.MethodView, *how).as_view("r")),
    "flask decorators": lambda declare, action: flask_view(
        class_for(flask.views.MethodView, passing, action, decorators=[declare]).as_view("r")
    ),
    "restx before": partial(flask_resource, flask_restx, True),
    "restx after": partial(flask_resource, flask_restx, False),
    "restful": partial(flask_resource, flask_restful, True),
    "django": lambda *how: on_django(require_POST(view_for(*how))),
    "django asgi": lambda *how: on_django(view_for(*how), ASGIHandler),
    "django class": lambda *how: on_django(class_for(View, *how).as_view()),
    "django async class": django_async_class,
    "django method_decorator": partial(django_method_decorator, View, "post"),
    "django dispatch": partial(django_method_decorator, View, "dispatch"),
    "drf": lambda *how: on_django(class_for(APIView, *how).as_view()),
    "drf dispatch": partial(django_method_decorator, APIView, "dispatch"),
    "drf viewset": drf_viewset,
    "drf generic": partial(drf_generic, generics.ListCreateAPIView, "create"),
    "drf action": drf_extra_action,
    "drf api_view": lambda *how: on_django(api_view(["POST"])(view_for(*how))),
    "drf above api_view": lambda declare, action: on_django(
        declare(api_view(["POST"])(view_for(passing, action)))
    ),
    "ninja before": partial(on_ninja, True),
    "ninja after": partial(on_ninja, False),
}

# name: (the view's decorator, the failure, the charges)
DECLARATIONS = {
    "safe": (safe, refused, INVITED),
    "safe, mapped": (safe, outage, INVITED),
    "safe, reworded": (safe, reworded, INVITED),
    "safe, in an undeclared helper": (safe, plain(refused), INVITED),
    "safe, with a ban inside": (safe, after_a_ban, FORBIDDEN),
    "a hint": (deadline(ms=60_000, retry=Retry(1, 2)), refused, (3, 3)),
    "undeclared, around a safe helper": (plain, safe(refused), WITHHELD),
    "undeclared, above safe": (lambda view: plain(safe(view)), refused, WITHHELD),
    "no deadline, around a safe helper": (lambda view: view, safe(refused), WITHHELD),
    "a ban": (banning, raises(EndpointUnreachableError), FORBIDDEN),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("declaration", DECLARATIONS)
def test_only_the_view_declares(view, declaration):
    declare, fail, charges = DECLARATIONS[declaration]
    skill = Counted(fail)
    assert skill.run_on(VIEWS[view](declare, skill)) == charges


def then(fail):
    """Return a decorator that bans retries on the view, and fails once the view has returned."""

    def decorate(view):
        view = banning(view)

        @functools.wraps(view)
        def wrapper(*arguments, **keywords):
            view(*arguments, **keywords)
            fail()

        return wrapper

    return decorate


@pytest.mark.parametrize(
    "view", [name for name in VIEWS if not re.search("async|above|dispatch", name)]
)
@pytest.mark.parametrize("fail", [raises(EndpointUnreachableError), outage])
def test_a_views_ban_covers_the_decorators_above_it(view, fail):
    skill = Counted(list)
    assert skill.run_on(VIEWS[view](then(fail), skill)) == FORBIDDEN


@pytest.mark.parametrize("fail", [refused, outage])
def test_a_429_that_rewords_a_banned_views_failure_is_no_rate_limit(fail):
    skill = Counted(fail)
    view = view_for(banning, skill)

    @functools.wraps(view)
    def busy():
        try:
            view()
        except Exception as exc:
            raise http_error(429, "Busy", {"Retry-After": "1"}) from exc

    assert skill.run_on(flask_view(busy)) == FORBIDDEN


def test_a_views_ban_covers_its_hooks_but_spares_a_rate_limit():
    skill = Counted(str)
    site = flask_view(banning(lambda: skill() or "ok"))
    site.app.before_request(lambda: flask.abort(429) if flask.request.args else None)

    @site.app.after_request
    def send_receipt(response):
        if response.status_code == 200:
            raise EndpointUnreachableError
        return response

    assert skill.run_on(site) == FORBIDDEN
    assert "retry" not in site.post("/run?again=1").json()["error"]


@pytest.mark.parametrize("framework", ["starlette", "flask", "django"])
@pytest.mark.parametrize("status", [429, 503])
def test_a_views_ban_covers_its_stream(framework, status):
    def events():
        yield b"data: 1\n\n"
        raise http_error(status, None, {"Retry-After": "2"})

    sse, sent = "text/event-stream", []
    if framework == "starlette":
        site = on_starlette(route(banning(lambda _: StreamingResponse(events(), media_type=sse))))
    elif framework == "flask":
        site = flask_view(banning(lambda: (events(), {"Content-Type": sse})))
    else:
        site = on_django(banning(lambda _: StreamingHttpResponse(events(), content_type=sse)))
    if site.is_asgi:
        sent = [body_of(drive(site.app, path="/run", method="POST")[0])]
    else:
        environ = {"REQUEST_METHOD": "POST", "PATH_INFO": "/run", "HTTP_HOST": "localhost"}
        setup_testing_defaults(environ)
        with override_settings(**site.settings or {}), pytest.raises(BrokenPipeError):
            sent.extend(site.app(environ, lambda *_: None))
    assert b"".join(sent).endswith(b'"retry":{"suggested_delay_ms":2000,"max_attempts":0}}}\n\n')


def test_a_view_that_calls_a_safe_view_is_not_safe():
    skill = Counted(safe(refused))

    def add_views(app):
        app.post("/safe")(skill.fail)
        app.post("/run")(view_for(passing, skill))

    site = on_flask(add_views)
    assert site.post("/safe").json()["error"]["retry"]["max_attempts"] == 5
    assert skill.run_on(site) == WITHHELD


def test_a_method_that_calls_its_safe_base_is_not_safe():
    base = class_for(View, safe, refused)
    skill = Counted(lambda: base().post())
    assert skill.run_on(on_django(class_for(base, passing, skill).as_view())) == WITHHELD


def test_a_safe_get_covers_head_and_not_post():
    cls = class_for(View, passing, refused, get=view_for(safe, refused))
    site = on_django(cls.as_view())
    waits = [site.request(m, "/run").headers.get("Retry-After") for m in ("GET", "HEAD", "POST")]
    assert waits == ["2", "2", None]


@pytest.mark.parametrize(
    ("base", "name", "declared"),
    [
        (generics.ListCreateAPIView, "list", ["GET", "HEAD"]),
        (generics.RetrieveUpdateDestroyAPIView, "retrieve", ["GET", "HEAD"]),
        (generics.UpdateAPIView, "update", ["PUT"]),
        (generics.UpdateAPIView, "partial_update", ["PATCH"]),
        (generics.DestroyAPIView, "destroy", ["DELETE"]),
        (generics.ListAPIView, "get_queryset", []),
    ],
)
def test_a_generic_views_action_is_its_view(base, name, declared):
    site, methods = (
        drf_generic(base, name, safe, refused),
        ("GET", "HEAD", "PUT", "PATCH", "DELETE"),
    )
    assert [m for m in methods if "Retry-After" in site.request(m, "/run").headers] == declared


def test_a_generic_views_action_is_a_helper_of_the_applications_own_method():
    base = type("Base", (generics.CreateAPIView,), {"create": view_for(safe, refused)})
    skill = Counted(lambda: base().create())
    assert skill.run_on(on_django(class_for(base, passing, skill).as_view())) == WITHHELD


@pytest.mark.parametrize(
    "view", [name for name in VIEWS if not re.search("async|above|disp", name)]
)
def test_a_declaration_ends_with_its_request(view):
    remembered = []

    def remembering(function):
        function = safe(function)

        @functools.wraps(function)
        def wrapper(*arguments, **keywords):
            if remembered:
                raise remembered[0]
            try:
                function(*arguments, **keywords)
            except SkillError as error:
                remembered.append(error)
                to_envelope(error)  # as for a log, which must not use the declaration up
                raise

        return wrapper

    site = VIEWS[view](remembering, refused)
    assert [site.post().json()["error"]["retry"]["max_attempts"] for _ in range(2)] == [5, 0]


def test_a_view_that_a_decorator_hides_is_not_safe():
    skill = Counted(refused)
    hidden = view_for(safe, skill)
    assert skill.run_on(flask_view(lambda: hidden())) == WITHHELD


def test_an_undeclared_deadline_in_middleware_cancels_the_views_declaration():
    skill = Counted(refused)
    app = on_starlette(route(view_for(safe, skill))).app
    assert skill.run_on(Site(plain(app.__call__))) == WITHHELD


def test_a_dependencys_failure_has_not_left_the_views_deadline():
    skill, app = Counted(refused), fastapi.FastAPI()
    app.post("/run", dependencies=[fastapi.Depends(lambda: skill())])(safe(lambda: None))
    skill_errors.fastapi.install(app)
    assert skill.run_on(Site(app)) == WITHHELD


# Django's setting


class Order:
    class DoesNotExistError(Exception):
        pass


def always(*_):
    return True


@pytest.mark.parametrize("site", ["django-wsgi-sync", "drf", "ninja"])
def test_djangos_setting_takes_dotted_paths(site, monkeypatch):
    seen, module = [], type(sys)("shop")
    vars(module).update(Order=Order, always=always, note=lambda *given: seen.append(given))
    monkeypatch.setitem(sys.modules, "shop", module)
    options = {
        "exceptions": {"shop.Order.DoesNotExistError": "skill_errors.EndpointUnreachableError"},
        "idempotent": "shop.always",
        "on_error": "shop.note",
    }
    response = SITES[site](raises(Order.DoesNotExistError), **options).post()
    assert (response.status_code, response.headers["Retry-After"], len(seen)) == (503, "2", 1)


@pytest.mark.parametrize(
    "options",
    [
        {"on_error": "no_such_module.function"},
        {"on_error": "json.no_such_function"},
        {"idempotent": "yes"},
        {"exceptions": {"json.loads": "json.loads"}},
    ],
)
def test_a_bad_dotted_path_fails_at_start_up(options):
    with pytest.raises(ImproperlyConfigured, match="SKILL_ERRORS"):
        SITES["django-wsgi-sync"](print, **options)


# A real Celery worker, with its default JSON results


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    with celery_worker("celery_tasks:app", SUPPORT, tmp_path_factory.mktemp("c")) as module:
        yield module


@pytest.fixture(scope="module")
def service():
    with faulty.server() as server:
        server.replies["/reply"] = [(401, {"error": ENVELOPES[1]["error"] | {"message": SECRET}})]
        yield server


def waiting_for(task, argument):
    return Counted(lambda: task.delay(argument).get(timeout=60, interval=0.005))


@every_site
def test_an_error_that_celery_rebuilt_is_still_withheld(site, tasks, service):
    skill = waiting_for(tasks.call, service.refused)
    with pytest.raises(EndpointUnreachableError, match="error_id") as caught:
        Impatient().call(SITES[site](skill).post)
    assert (skill.charges, caught.value.status) == (1, 502)


@pytest.mark.parametrize(
    ("task", "declare", "charges"),
    [
        ("call", safe, INVITED),
        ("reword", plain, WITHHELD),
        ("forbid", safe, FORBIDDEN),
    ],
)
def test_celery_keeps_the_hint_for_the_view_to_decide(tasks, service, task, declare, charges):
    skill = waiting_for(getattr(tasks, task), service.refused)
    assert skill.run_on(VIEWS["flask"](declare, skill)) == charges


@every_site
def test_another_services_401_is_not_ours_after_celery(site, tasks, service):
    response = SITES[site](waiting_for(tasks.receive, f"{service.url}/reply")).post()
    assert (response.status_code, SECRET in response.text) == (500, False)


def test_celery_calls_a_subclasss_own_constructor(tasks):
    response = SITES["flask"](waiting_for(tasks.order, "tea")).post()
    assert response.json() == tasks.OutOfStockError("tea").to_dict()
