"""The code in the README and the docs runs, and does what the text says."""

import asyncio
import doctest
import json
import logging
import pkgutil
import re
import subprocess
import sys
import threading
from importlib import import_module
from importlib.metadata import version
from wsgiref.simple_server import make_server

import flask
import httpx
import pytest
from aiohttp.test_utils import TestClient, TestServer
from django.http import HttpResponse, StreamingHttpResponse
from django.test import Client, override_settings
from django.urls import path
from openapi_spec_validator import validate as validate_document
from rest_framework.exceptions import Throttled
from rest_framework.views import APIView
from starlette import testclient

import faulty
import skill_errors
from asgi_support import drive
from celery_support import celery_worker
from common import ALWAYS, ENVELOPES, IF_IDEMPOTENT, NEVER, ROOT, SECRET, raises, refused, retried
from counting import Impatient
from own_errors import MaintenanceError
from servers import free_port
from servers import run as run_server
from sites import MIDDLEWARE, Site, django_site
from skill_errors import (
    EndpointUnreachableError,
    ExecutionTimeoutError,
    Retry,
    SkillError,
    upstream,
)
from skill_errors.flask import SkillErrors

PAGES = [
    *(ROOT / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")),
    *sorted((ROOT / "docs").glob("*.md")),
]


@pytest.fixture(autouse=True)
def _keep_logging(monkeypatch):
    monkeypatch.setattr("logging.root.handlers", [])
    monkeypatch.setattr(logging.getLogger("skill_errors"), "handlers", [])
    monkeypatch.setenv("CONVERT_KEY", "my-key")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run(page):
    """Run a page's blocks in order. Give the names that they define."""
    names = {"__name__": __name__}
    for language, code in blocks(page):
        if language == "python" and page.name != "testing.md":  # that page runs under pytest
            exec(compile(code, page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
            names = test.globs
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs_and_the_links_lead_somewhere(page):
    run(page)
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    modules = [m.name for m in pkgutil.iter_modules(skill_errors.__path__) if m.name[0] != "_"]
    for module in (skill_errors, *(import_module(f"skill_errors.{name}") for name in modules)):
        assert [name for name in module.__all__ if f"`{name}" not in text] == []


def test_the_readmes_response_is_what_each_framework_sends():
    examples = [code for language, code in blocks(PAGES[0]) if language == "python"]
    on_fastapi, on_flask, settings, views = namespaces = [{"__name__": __name__} for _ in examples]
    for code, names in zip(examples, namespaces, strict=True):
        exec(code, names)
    urls = [path("skills/translate", views["translate"])]
    on_django = django_site(
        urls, middleware=settings["MIDDLEWARE"], SKILL_ERRORS=settings["SKILL_ERRORS"]
    )
    response, *others = [
        site.post("/skills/translate")
        for site in (Site(on_fastapi["app"]), Site(on_flask["app"]), on_django)
    ]
    assert [(other.status_code, other.text) for other in others] == [(403, response.text)] * 2
    headers = "".join(f"{name}: {value}\n" for name, value in response.headers.items())
    shown = (
        f"HTTP/1.1 {response.status_code} {response.reason_phrase}\n{headers}\n{response.text}\n"
    )
    assert ("http", shown) in blocks(PAGES[0])


@pytest.mark.parametrize("name", ["ninja_document", "drf_document"])
def test_the_django_documents_are_valid(name):
    validate_document(json.loads(json.dumps(run(ROOT / "docs" / "openapi.md")[name])))


def test_the_example_adapter_works():
    async def get(app):
        async with TestClient(TestServer(app)) as client:
            return await (await client.get("/skills/x")).json(), await (
                await client.get("/x")
            ).text()

    inside, outside = asyncio.run(get(run(ROOT / "docs" / "adapters.md")["app"]))
    assert (inside["error"]["code"], outside) == ("SKILL_NOT_FOUND", "404: Not Found")


def test_the_tutorial_on_a_real_server(tmp_path):
    page, port = blocks(ROOT / "docs" / "tutorial.md"), free_port()
    for code in (code for language, code in page if language == "python"):
        (tmp_path / code.split()[1]).write_text(code.replace(":8000", f":{port}"))
    command = [sys.executable, "-m", "uvicorn", "provider:app", "--port", str(port)]
    call = {"caller": {}, "skill_id": "com.example.convert", "inputs": {"to": "YEN"}}
    with run_server(command, port, folder=tmp_path) as provider:
        answers = [
            httpx.post(f"{provider.url}/invoke", json=call, headers=headers).json()
            for headers in ({}, {"X-API-Key": "my-key"})
        ]
        printed = subprocess.check_output(
            [sys.executable, "consumer.py", "my-key"], cwd=tmp_path, text=True
        )
    assert answers == [json.loads(code) for language, code in page if language == "json"]
    assert ("text", printed) in page


@pytest.fixture
def recipes(monkeypatch):
    """The names on the page about executions, with OpenAI's client pointed at a busy server."""
    with faulty.server() as server:
        server.replies["/reply/responses"] = [
            (429, {"error": {"message": SECRET}}, {"x-should-retry": "false"})
        ]
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/reply")
        monkeypatch.setenv("OPENAI_API_KEY", SECRET)
        yield run(ROOT / "docs" / "executions.md")


def test_a_failed_poll_never_repeats_the_invocation(recipes):
    polls = []

    @recipes["app"].middleware("http")
    async def fail_the_first_poll(request, call_next):
        if request.method == "GET" and not polls:
            polls.append(1)
            raise EndpointUnreachableError(retry=skill_errors.Retry(1, 1))
        return await call_next(request)

    client = testclient.TestClient(recipes["app"])
    with pytest.raises(EndpointUnreachableError) as caught:
        recipes["result_of"](client, recipes["start"](client, {"inputs": "a"}), seconds=0)
    assert (polls, list(recipes["executions"])) == ([1], [caught.value.details["execution_id"]])
    assert (caught.value.retryable, SECRET in str(recipes["executions"])) == (False, False)


def test_a_poll_that_fails_for_good_is_not_the_executions_error(recipes):
    with pytest.raises(recipes["OutcomeUnknownError"], match="e1"):
        recipes["result_of"](testclient.TestClient(recipes["app"]), "e1")


def test_the_stream_is_the_one_that_is_shown(recipes):
    sent, _ = drive(lambda scope, *rest: recipes["app"](scope | {"path": "/events"}, *rest))
    text = b"".join(message.get("body", b"") for message in sent).decode()
    assert ("text", text) in blocks(ROOT / "docs" / "executions.md")


def test_json_lines_carry_their_failure(recipes):
    def items():
        yield {"n": 1}
        raise ExecutionTimeoutError

    read = recipes["read_lines"](recipes["json_lines"](items()))
    assert next(read) == {"n": 1}
    with pytest.raises(ExecutionTimeoutError):
        next(read)


def test_failures_are_counted_and_joined_to_a_request_id(caplog):
    names = run(ROOT / "docs" / "operations.md")
    logging.getLogger("skill_errors").handlers.clear()
    names["log"].addHandler(caplog.handler)
    names["app"].router.add_route("/", raises(KeyError()))
    error = Site(names["app"]).get("/", headers={"X-Request-Id": "r1"}).json()["error"]
    names["log"].handlers.clear()
    assert names["failures"] == {"INTERNAL_ERROR": 1}
    assert f"request 'r1' failed as {error['details']['error_id']}" in caplog.text


def test_the_on_error_recipe_works_without_a_request():
    names = run(ROOT / "docs" / "operations.md")
    logging.getLogger("skill_errors").handlers.clear()
    names["on_error"](SkillError(details={"error_id": "e1"}), None, None)
    assert names["failures"] == {"INTERNAL_ERROR": 1}


@pytest.mark.parametrize("edition", ["blueprint", "ssp-1.0"])
def test_a_job_that_fails_with_a_mapped_time_limit_ends_as_a_timeout(recipes, edition):
    recipes["OPTIONS"] |= {"exceptions": {KeyError: ExecutionTimeoutError}, "edition": edition}
    recipes["OpenAI"] = lambda **_: {}["late"]
    recipes["run"](execution := {"timestamps": {}}, "text")
    assert execution["status"] == "timeout"


def envelope(code, **members):
    return {"error": {"code": code, "message": "m", **members}}


MAY_HAVE_RUN = "The skill may have run"
WITHHELD = {"details": {"retry_if_idempotent": True}, "retry": {"max_attempts": 0}}
LATER = {"retry": {"suggested_delay_ms": 90_000, "max_attempts": 3}}


@pytest.mark.parametrize(
    ("reply", "step"),
    [
        ((400, ENVELOPES[0]), "Repair the call"),
        ((401, ENVELOPES[1]), "Get credentials"),
        ((403, ENVELOPES[2]), "Get permission"),
        ((422, ENVELOPES[6]), "Upgrade"),
        ((503, envelope("ENDPOINT_UNREACHABLE", **LATER)), "Wait 90 s"),
        ((429, "<html>", {"Retry-After": "120"}), "Wait 120 s"),
        ((504, envelope("EXECUTION_TIMEOUT", **WITHHELD)), MAY_HAVE_RUN),
        ((404, "<html>"), "Nothing was found"),
        ((405, "<html>"), "The skill did not run"),
        ((504, "<html>"), MAY_HAVE_RUN),
        ((500, envelope("INTERNAL_ERROR")), MAY_HAVE_RUN),
        ((402, envelope("CARD_DECLINED")), MAY_HAVE_RUN),
        ((200, {"status": "failed"}), MAY_HAVE_RUN),
    ],
)
def test_a_model_is_told_the_next_step(reply, step):
    run_tool = run(ROOT / "docs" / "consumers.md")["run_tool"]
    with faulty.server() as server:
        server.replies["/reply"] = [reply]
        result = run_tool(f"{server.url}/reply", {}, "key")
    content = json.loads(result["content"])
    assert (result["is_error"], server.runs["/reply"]) == (True, 1)
    assert content["next_step"].startswith(step)
    if "error" in reply[1]:
        assert content["error"] == reply[1]["error"]


def test_a_key_is_the_same_in_each_attempt_and_the_provider_allows_a_retry_for_it():
    consumer = run(ROOT / "docs" / "consumers.md")
    app, keys = run(ROOT / "docs" / "retries.md")["shop"], []
    consumer["policy"] = Impatient()

    @app.post("/order")
    def order():
        keys.append(flask.request.headers["Idempotency-Key"])
        return {"status": "completed"} if len(keys) == 3 else refused()

    with make_server("127.0.0.1", 0, app) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/order"
            result = consumer["run_tool"](url, {}, consumer["key"])
        finally:
            server.shutdown()
    assert (result["is_error"], keys) == (False, [consumer["key"]] * 3)


def test_an_existing_application_keeps_its_pages():
    names = run(ROOT / "docs" / "existing-apps.md")
    for url in ("/skills/order", "/order"):
        names["shop"].add_url_rule(url, url, raises(names["OutOfStock"]))
    site, shop = Site(names["app"]), Site(names["shop"])
    assert site.get("/skills/x").json()["error"]["code"] == "SKILL_NOT_FOUND"
    assert shop.get("/skills/order").json()["error"]["code"] == "OUT_OF_STOCK"
    assert (site.get("/x").text, shop.get("/order").text) == (
        "<h1>Not Found</h1>",
        "<h1>Sold out</h1>",
    )


def test_a_django_middleware_leaves_a_skills_exception_to_the_library(monkeypatch):
    names = run(ROOT / "docs" / "existing-apps.md")
    names["render"] = lambda request, template, status: HttpResponse(template, status=status)
    monkeypatch.setitem(globals(), "SoldOutMiddleware", names["SoldOutMiddleware"])
    site = django_site(
        [path(url, raises(names["OutOfStock"])) for url in ("skills/order", "order")],
        middleware=[MIDDLEWARE, f"{__name__}.SoldOutMiddleware"],
        SKILL_ERRORS={
            "paths": ["/skills"],
            "exceptions": {names["OutOfStock"]: names["OutOfStockError"]},
        },
    )
    assert site.get("/skills/order").json()["error"]["code"] == "OUT_OF_STOCK"
    assert site.get("/order").text == "sold_out.html"


def old_handler(exc, context):
    return HttpResponse("The old format", status=exc.status_code)


def test_a_drf_site_calls_both_handlers():
    names = run(ROOT / "docs" / "existing-apps.md")
    names["OLD_HANDLER"] = f"{__name__}.old_handler"

    class View(APIView):
        def get_exception_handler(self):
            return names["exception_handler"]

        def get(self, request):
            raise Throttled(wait=3)

    urls = [path(url, View.as_view()) for url in ("skills/order", "order")]
    site = django_site(urls, SKILL_ERRORS={"paths": ["/skills"]})
    assert site.get("/skills/order").json()["error"]["code"] == "TOO_MANY_REQUESTS"
    assert site.get("/order").text == "The old format"
    mapped = names["from_ninja_extra"](Throttled(wait=3))  # its exceptions are modelled on DRF's
    assert (mapped.status, mapped.retry.suggested_delay_ms) == (429, 3000)


def without_id(document):
    return json.loads(re.sub(r'"[0-9a-f]{32}"', '"…"', json.dumps(document)))


def test_each_situation_gets_the_envelope_that_is_shown():
    page = ROOT / "docs" / "retries.md"
    names = run(page)
    with faulty.server() as server:
        names["SERVICE"], site = server.refused, Site(names["app"])
        sent = [site.post(url) for url in ("/summarise", "/search", "/pay", "/convert")]
        sent.append(site.post("/pay", headers={"X-Plan": "used-up"}))
    shown = [json.loads(code) for language, code in blocks(page) if language == "json"]
    assert [without_id(response.json()) for response in sent] == shown
    assert [response.status_code for response in sent] == [502, 502, 502, 503, 429]
    assert sent[-1].headers["Retry-After"] == "60"


@pytest.mark.parametrize(
    ("step", "answer"), [("quote", ALWAYS), ("charge", NEVER), ("email", NEVER)]
)
def test_a_view_that_is_safe_until_it_charges(step, answer):
    names = run(ROOT / "docs" / "retries.md")
    with faulty.server() as server:
        names["SERVICE"] = f"{server.url}/reply"
        for each in ("quote", "charge", "email"):
            server.replies[f"/reply/{each}"] = [(503 if each == step else 200, "")]
        assert retried(SkillError.from_dict(Site(names["app"]).post("/book").json())) == answer


def in_an_except_block(error):
    try:
        raise KeyError
    except KeyError:
        raise error  # noqa: B904


def in_upstream(error):
    with upstream():
        raise error


@pytest.mark.parametrize(
    ("fail", "answer"),
    [
        (lambda: in_an_except_block(EndpointUnreachableError()), IF_IDEMPOTENT),
        (lambda: in_an_except_block(EndpointUnreachableError(retry=Retry(500, 3))), ALWAYS),
        (lambda: in_upstream(EndpointUnreachableError(retry=Retry(500, 3))), IF_IDEMPOTENT),
        (lambda: flask.abort(503), IF_IDEMPOTENT),
        (lambda: flask.abort(503, retry_after=1), ALWAYS),
        (raises(MaintenanceError), IF_IDEMPOTENT),
    ],
)
def test_the_table_of_ways_to_raise_a_503(fail, answer):
    app = run(ROOT / "docs" / "retries.md")["app"]
    app.add_url_rule("/run", "run", fail, methods=["POST"])
    assert retried(SkillError.from_dict(Site(app).post().json())) == answer


def test_the_page_on_testing_passes_under_pytest(tmp_path):
    shop, *tests = [code for _, code in blocks(ROOT / "docs" / "testing.md")]
    (tmp_path / "shop.py").write_text(shop)
    (tmp_path / "test_shop.py").write_text("\n\n".join(tests))
    is_old = version("starlette").startswith("0.")  # its client drops an unfinished body
    command = [sys.executable, "-m", "pytest", "-q", "-k", "not stream" if is_old else ""]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, f"{6 - is_old} passed" in ran.stdout) == (0, True), ran.stdout


def test_the_way_to_read_a_failed_stream_on_flask_and_django():
    def events():
        yield "data: 1\n\n"
        raise ExecutionTimeoutError

    names = {"pytest": pytest}
    exec(next(c for _, c in blocks(ROOT / "docs" / "testing.md") if "def read_stream" in c), names)
    app = flask.Flask(__name__)
    app.get("/")(lambda: flask.Response(events(), mimetype="text/event-stream"))
    SkillErrors(app)
    site = django_site(
        [path("", lambda _: StreamingHttpResponse(events(), content_type="text/event-stream"))]
    )
    with override_settings(**site.settings):
        streams = (app.test_client().get("/").response, Client().get("/").streaming_content)
        assert all("event: error" in names["read_stream"](stream) for stream in streams)


def test_the_recipe_for_an_unknown_id():
    status, error = served(lambda names: names["find_order"]("A-17"))
    (violation,) = error["details"]["violations"]
    assert (status, violation["field"], violation["actual"]) == (400, "/inputs/order_id", "A-17")


def served(work):
    """Return the response of the recipes' application to a view that calls `work(names)`."""
    names = run(ROOT / "docs" / "recipes.md")
    names["app"].post("/run")(lambda: str(work(names)))
    response = Site(names["app"]).post()
    return response.status_code, response.json()["error"]


def test_the_recipe_for_a_database_outage(tmp_path):
    status, error = served(lambda names: names["sqlite3"].connect(tmp_path / "no" / "such.db"))
    assert (status, error["retry"]["max_attempts"]) == (503, 0)
    assert list(error["details"]) == ["retry_if_idempotent", "error_id"]


@pytest.mark.parametrize(
    ("reply", "status", "code"), [(402, 402, "CARD_DECLINED"), (503, 502, "ENDPOINT_UNREACHABLE")]
)
def test_the_recipe_for_a_declined_card(reply, status, code):
    with faulty.server() as server:
        server.replies["/reply"] = [(reply, SECRET)]
        app = run(ROOT / "docs" / "recipes.md")["app"]
        app.config["PAYMENTS_URL"] = f"{server.url}/reply"
        response = Site(app).post("/pay")
    sent, error = response.status_code, response.json()["error"]
    assert (sent, error["code"], error["retry"]["max_attempts"]) == (status, code, 0)
    assert "retry_if_idempotent" not in error.get("details", {})


@pytest.mark.parametrize(("code", "status"), [("context_length_exceeded", 400), ("other", 500)])
def test_the_recipe_for_a_long_prompt(code, status, monkeypatch):
    with faulty.server() as server:
        server.replies["/reply/responses"] = [(400, {"error": {"code": code, "message": SECRET}})]
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/reply")
        monkeypatch.setenv("OPENAI_API_KEY", SECRET)
        sent, error = served(lambda names: names["summarise"]("word " * 1000))
    assert (sent, SECRET in str(error)) == (status, False)
    assert status == 500 or error["details"]["violations"][0]["field"] == "/inputs/text"


def test_the_recipe_for_celery_on_a_real_worker(tmp_path):
    (code,) = [c for _, c in blocks(ROOT / "docs" / "recipes.md") if c.startswith("# tasks.py")]
    with faulty.server() as server:
        code = code.replace("http://127.0.0.1:9000/report", f"{server.url}/slow")
        (tmp_path / "tasks.py").write_text(code.replace("soft_time_limit=30", "soft_time_limit=2"))
        with celery_worker("tasks:celery", tmp_path, tmp_path) as tasks:
            response = Site(tasks.site).post("/report")
    error = response.json()["error"]
    assert (response.status_code, error["retry"]["max_attempts"]) == (504, 0)
    assert (error["details"]["retry_if_idempotent"], server.runs["/slow"]) == (True, 1)
