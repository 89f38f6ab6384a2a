"""The frameworks' own request validation gives what `validate` gives."""

import datetime
import json
from typing import Annotated, Literal

import fastapi
import flask
import pytest
from django.urls import path
from fastapi.exceptions import RequestValidationError
from hypothesis import given, settings
from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator
from starlette.testclient import TestClient, WebSocketDenialResponse

import sites

# isort: split
from typing import Any

import ninja
from pydantic import model_validator
from rest_framework.views import APIView

import skill_errors.fastapi
import skill_errors.ninja
from common import SECRET, brief, faults, raises
from skill_errors import SkillValidationError, validate
from skill_errors._core.log import warn_of_changed_internals
from strategies import CASES

JSON = {"Content-Type": "application/json"}


class Line(BaseModel):
    quantity: int = Field(gt=0, alias="qty")


class Order(BaseModel):
    lines: list[Line]
    note: int | str
    day: datetime.date
    plan: Literal["a", "b"]
    pin: SecretStr = Field(min_length=99)
    password: str = ""

    @field_validator("password")
    @classmethod
    def weak(cls, password):
        raise ValueError(f"{password} is weak")


def on_fastapi(endpoint, route="/run", **keywords):
    app = fastapi.FastAPI()
    app.post(route, **keywords)(endpoint)
    skill_errors.fastapi.install(app)
    return sites.Site(app)


def on_ninja(endpoint, route="/run"):
    api = sites.ninja_api()
    api.post(route)(endpoint)
    skill_errors.ninja.install(api)
    return sites.django_site([path("", api.urls)])


def native(name, hint):
    def fastapi_endpoint(body: Annotated[hint, fastapi.Body()]):
        pass

    def ninja_endpoint(request, credentials: ninja.Body[hint]):
        pass

    class Parse(APIView):
        def post(self, request):
            validate(hint, request.data)

    if name == "flask":
        return sites.flask_site(lambda _: validate(hint, flask.request.get_json()))
    if name == "drf":
        return sites.django_site([path("run", Parse.as_view())])
    return on_fastapi(fastapi_endpoint) if name == "fastapi" else on_ninja(ninja_endpoint)


def violations(response):
    assert (response.status_code, SECRET in response.text) == (400, False)
    return response.json()["error"]["details"]["violations"]


def located(response):
    return sorted(
        (v.get("in", "body"), *short) for v in violations(response) for short in brief([v])
    )


@pytest.mark.parametrize(
    "body",
    [
        {
            "lines": [{"qty": 0}, {}, 5],
            "note": [],
            "day": "x",
            "plan": "c",
            "pin": SECRET,
            "password": SECRET,
        },
        {"lines": {}, "day": None},
        [],
        5,
    ],
)
def test_one_body_gives_the_same_violations_everywhere(body, caplog):
    everywhere = [build(lambda raw: validate(Order, raw)) for build in sites.SITES.values()]
    everywhere += [native(name, Order) for name in ("fastapi", "ninja", "drf")]
    for site in everywhere:
        assert brief(violations(site.post(json=body))) == faults(Order, json.dumps(body))
    assert SECRET not in caplog.text


class Mail(BaseModel, extra="forbid"):
    address: str
    urgent: bool = False


class Phone(BaseModel, extra="forbid"):
    number: str


class Notice(BaseModel):
    to: Phone | Mail


@pytest.mark.parametrize("name", ["fastapi", "ninja"])
@pytest.mark.parametrize(
    ("to", "field", "ending"),
    [
        ({"address": 5}, "/to/address", "valid string"),
        ({"address": "a", "urgnt": True}, "/to/urgnt", 'Did you mean "urgent"? It expects boolean'),
        ({}, "/to", "Send either number (string) or address (string)"),
    ],
)
def test_one_mistake_under_a_union_is_one_violation(name, to, field, ending):
    (violation,) = violations(native(name, Notice).post(json={"to": to}))
    assert violation["field"] == field
    assert violation["message"].endswith(ending)


@settings(max_examples=100)
@given(CASES)
def test_fastapi_agrees_with_validate_on_generated_models(case):
    hint, document = case
    try:
        validate(hint, json.dumps(document))
    except SkillValidationError as error:
        listed = violations(native("fastapi", hint).post(json=document))
        assert sorted(map(str, brief(listed))) == sorted(
            map(str, brief(error.details["violations"]))
        )


@pytest.mark.parametrize("name", ["fastapi", "ninja", "drf", "flask"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"a" 1}', "line 1 column 6"),
        (b"\x89PNG\xff", "binary"),
        (b"[" * 10**6, "nested too deeply"),
        (b" ", "empty"),
    ],
    ids=["malformed", "binary", "deep", "blank"],
)
def test_what_is_not_json_names_the_cause(name, body, cause):
    (violation,) = violations(native(name, Line).post(content=body, headers=JSON))
    assert (violation["field"], cause in violation["message"]) == ("", True)


@pytest.mark.parametrize("name", ["fastapi", "ninja"])
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b'{"qty": NaN}',
        b'{"qty": 1e999}',
        b'{"qty": "\\ud83d"}',
        b'{"qty": 1%s}' % (b"0" * 5000),
    ],
    ids=range(5),
)
def test_odd_values_are_400(name, body):
    assert len(violations(native(name, Line).post(content=body, headers=JSON))) == 1


def test_fastapi_names_a_wrong_content_type_and_echoes_nothing():
    response = native("fastapi", Line).post(
        content=f"password={SECRET}", headers={"Content-Type": "text/plain"}
    )
    assert brief(violations(response)) == [("", "JSON document", None)]
    assert "Content-Type: application/json" in violations(response)[0]["message"]


PARAMETERS = {
    "url": "/run/x?ids=1&ids=two&limit=0",
    "headers": {"X-Count": SECRET, "Cookie": f"session={SECRET}"},
    "data": {"age": "old", "api_key": SECRET},
}
IN_PARAMETERS = [
    ("body", "/age", "integer", "old"),
    ("body", "/api_key", "integer", "[redacted]"),
    ("cookie", "/session", "integer", "[redacted]"),
    ("header", "/X-Count", "integer", "[redacted]"),
    ("path", "/number", "integer", "x"),
    ("query", "/ids", "integer", "two"),
    ("query", "/limit", "greater than 0", "0"),
    ("query", "/sort", "one of: up, down", None),
]


class Page(BaseModel):
    limit: int = Field(gt=0)
    sort: Literal["up", "down"]


class Form(BaseModel):
    age: int
    api_key: int


def test_fastapis_parameters():
    def page(page: Annotated[Page, fastapi.Query()]):
        pass

    def endpoint(
        number: int,
        ids: Annotated[list[int], fastapi.Query()],
        count: Annotated[int, fastapi.Header(alias="X-Count")],
        session: Annotated[int, fastapi.Cookie()],
        form: Annotated[Form, fastapi.Form()],
    ):
        pass

    app, router = fastapi.FastAPI(), fastapi.APIRouter()
    router.post("/run/{number}")(endpoint)
    app.include_router(router, dependencies=[fastapi.Depends(page)])
    skill_errors.fastapi.install(app)
    assert located(sites.Site(app).post(**PARAMETERS)) == IN_PARAMETERS


def test_ninjas_parameters():
    def endpoint(
        request,
        number: int,
        ids: ninja.Query[list[int]],
        page: ninja.Query[Page],
        session: ninja.Cookie[int],
        form: ninja.Form[Form],
        count: int = ninja.Header(alias="X-Count"),
    ):
        pass

    assert located(on_ninja(endpoint, "/run/{number}").post(**PARAMETERS)) == IN_PARAMETERS


def test_a_model_of_headers_and_ninjas_files():
    class Headers(BaseModel):
        x_count: int

    def endpoint(headers: Annotated[Headers, fastapi.Header()]):
        pass

    def upload(request, file: ninja.File[ninja.UploadedFile]):
        pass

    assert violations(on_fastapi(endpoint).post())[0]["expected"] == "integer"
    assert brief(violations(on_ninja(upload).post())) == [("/file", "file", None)]


def test_each_json_part_beside_a_ninja_upload_is_read_as_it_was_sent():
    def transfer(request, sender: Line, recipient: Line, file: ninja.UploadedFile):
        return [sender.quantity, recipient.quantity, file.read().decode()]

    def send(recipient):
        parts = {"sender": '{"qty": 1}', "recipient": recipient}
        return on_ninja(transfer).post(data=parts, files={"file": ("a.txt", b"text")})

    assert send('{"qty": 2}').json() == [1, 2, "text"]
    assert brief(violations(send('{"qty": 0}'))) == [("/recipient/qty", "greater than 0", 0)]


def test_a_ninja_violation_shows_what_was_sent_even_if_a_validator_changes_the_body():
    class Shouted(BaseModel):
        plan: Literal["A"]

        @model_validator(mode="before")
        @classmethod
        def shout(cls, body):
            body["plan"] = body["plan"].upper()
            return body

    response = native("ninja", Shouted).post(json={"plan": "b"})
    assert brief(violations(response)) == [("/plan", "one of: A", "b")]


def test_ninjas_schema_class():
    class Item(ninja.Schema):
        count: int
        name: str

    site = native("ninja", list[Item])
    assert brief(violations(site.post(json=[{"count": "x"}, 5]))) == [
        ("/0/count", "integer", "x"),
        ("/0/name", "string", None),
        ("/1", "object", 5),
    ]


def test_several_body_parameters():
    def fastapi_endpoint(first: Line, second: Line):
        pass

    def ninja_endpoint(request, first: Line, second: Line):
        pass

    for site in (on_fastapi(fastapi_endpoint), on_ninja(ninja_endpoint)):
        listed = brief(violations(site.post(json={"first": {"qty": "x"}})))
        assert listed == [("/first/qty", "integer", "x"), ("/second", "object", None)]
        assert brief(violations(site.post(json=[1]))) == [("", "object", "array")]


def test_fastapis_form_fields_and_files():
    def endpoint(tags: Annotated[list[int], fastapi.Form()], file: fastapi.UploadFile):
        pass

    listed = brief(violations(on_fastapi(endpoint).post(data={"tags": ["1", "x"]})))
    assert listed == [("/tags/1", "integer", "x"), ("/file", "file", None)]


def test_errors_that_the_application_lists_itself():
    errors = [
        {"type": "value_error", "loc": ("body", "a", 0), "msg": "Bad", "input": 1},
        {"type": "missing", "loc": ("query", "q"), "msg": "Field required"},
        {"loc": ["password"], "msg": f"Not {SECRET}", "input": SECRET},
        "Just a text",
    ]
    for site in (
        sites.fastapi_installed(raises(RequestValidationError(errors))),
        sites.ninja_site(raises(ninja.errors.ValidationError(errors))),
    ):
        listed = [(v["field"], v["actual"], v.get("in")) for v in violations(site.post())]
        assert listed == [
            ("/a/0", 1, None),
            ("/q", None, "query"),
            ("/password", "[redacted]", None),
            ("", None, None),
        ]
        assert violations(site.post())[-1]["message"] == "Just a text"


def test_errors_that_the_application_lists_beside_their_body():
    errors = [
        {"type": "int_parsing", "loc": ("a", "list[int]", 0), "msg": "Bad", "input": "x"},
        {"loc": ("body", "b")},
    ]
    site = sites.fastapi_installed(
        raises(RequestValidationError(errors, body={"a": ["x"], "b": 1}))
    )
    assert [(*short, v["message"]) for v in violations(site.post()) for short in brief([v])] == [
        ("/a/0", "integer", "x", "Bad"),
        ("/b", "valid value (see message)", 1, "Invalid value"),
    ]


def test_a_response_that_breaks_its_model_is_a_crash():
    assert (
        on_fastapi(lambda: {"qty": 0}, response_model=Line).post().json()["error"]["code"]
        == "INTERNAL_ERROR"
    )


def test_a_websockets_parameters():
    app = fastapi.FastAPI()
    skill_errors.fastapi.install(app)

    @app.websocket("/")
    async def socket(websocket: fastapi.WebSocket, token: int):
        pass

    with (
        pytest.raises(WebSocketDenialResponse) as denial,
        TestClient(app).websocket_connect(f"/?token={SECRET}"),
    ):
        pass
    assert located(denial.value) == [("query", "/token", "integer", "[redacted]")]


def test_dependencies_that_share_a_parameters_name():
    def first(value: Annotated[SecretStr, fastapi.Query(alias="a", min_length=99)]):
        pass

    def second(value: Annotated[int, fastapi.Query(alias="b")]):
        pass

    def third(a: int):
        pass

    uses = [fastapi.Depends(function) for function in (third, first, second)]
    response = on_fastapi(lambda: None, dependencies=uses).post(params={"a": SECRET, "b": "x"})
    assert [(v["field"], v["actual"]) for v in violations(response)] == [
        ("/a", "[redacted]"),
        ("/a", "[redacted]"),
        ("/b", "x"),
    ]


def test_a_headers_message_loses_that_header_and_no_other():
    def check(value):
        raise ValueError(f"{value} must be 1 or 2")

    def endpoint(x_version: Annotated[str, fastapi.Header(), AfterValidator(check)]):
        pass

    response = on_fastapi(endpoint).post(content=b"{}", headers={"X-Version": "3"})
    assert violations(response)[0]["message"] == "[redacted] must be 1 or 2"


@pytest.mark.parametrize("name", ["fastapi", "ninja"])
def test_a_headers_message_loses_the_other_headers_that_the_route_reads(name):
    class Headers(BaseModel):
        tenant: str
        version: str

        @field_validator("version")
        @classmethod
        def check(cls, _, info):
            raise ValueError(f"Not for {info.data['tenant']}")

    def fastapi_endpoint(headers: Annotated[Headers, fastapi.Header()]):
        pass

    def ninja_endpoint(request, headers: ninja.Header[Headers]):
        pass

    site = on_fastapi(fastapi_endpoint) if name == "fastapi" else on_ninja(ninja_endpoint)
    response = site.post(headers={"tenant": "acme", "version": "3"})
    assert violations(response)[0]["message"] == "Not for [redacted]"


@pytest.mark.parametrize("part", ["type adapter", "parameters"])
def test_if_fastapis_internals_change_no_value_is_shown(part, monkeypatch, caplog):
    def endpoint(n: int):
        pass

    warn_of_changed_internals.cache_clear()
    changed = [object()] if part == "type adapter" else []
    monkeypatch.setattr("skill_errors._adapters.fastapi._fields", lambda *_: changed)
    assert brief(violations(on_fastapi(endpoint).post(params={"n": "x"}))) == [
        ("/n", "integer", "[redacted]")
    ]
    assert caplog.text.count("show no values") == 1


def test_if_ninjas_internals_change_no_value_is_shown(monkeypatch, caplog):
    warn_of_changed_internals.cache_clear()
    monkeypatch.setattr("skill_errors._adapters.ninja.violations._shape", lambda model: model.gone)
    response = native("ninja", Line).post(json={"qty": "x"})
    assert (response.status_code, response.json()) == (400, SkillValidationError().to_dict())
    assert caplog.text.count("list no violations") == 1


@pytest.mark.parametrize("name", ["fastapi", "ninja"])
def test_an_empty_body_is_named(name):
    (violation,) = violations(native(name, Line).post(headers=JSON))
    assert (violation["expected"], "empty" in violation["message"]) == ("JSON document", True)


def test_without_a_body_each_of_fastapis_body_parameters_is_missing():
    def endpoint(first: Line, second: Line):
        pass

    listed = brief(violations(on_fastapi(endpoint).post()))
    assert listed == [("/first", "object", None), ("/second", "object", None)]


@pytest.mark.parametrize("name", ["fastapi", "ninja"])
def test_errors_that_are_too_many_to_list_are_only_counted(name):
    listed = violations(native(name, list[int]).post(json=["x"] * 50_001))
    assert brief(listed) == [("", "valid document", "object")]


def test_fastapis_body_of_plain_text_is_checked_as_a_string():
    site = native("fastapi", Annotated[str, Field(min_length=3)])
    listed = violations(site.post(content="a", headers={"Content-Type": "text/plain"}))
    assert listed[0]["expected"] == "length of at least 3"


def test_a_parameter_that_a_model_forbids_is_described():
    class Only(BaseModel, extra="forbid"):
        pass

    def endpoint(only: Annotated[Only, fastapi.Query()]):
        pass

    assert located(on_fastapi(endpoint).post(params={"a": "b"})) == [
        ("query", "/a", "no such field", "string of 1 character")
    ]


def test_a_fault_of_a_whole_model_of_parameters():
    class Span(BaseModel):
        start: int

        @model_validator(mode="after")
        def check(self):
            raise ValueError("Too late")

    def fastapi_endpoint(span: Annotated[Span, fastapi.Query()]):
        pass

    def ninja_endpoint(request, span: ninja.Query[Span]):
        pass

    for site in (on_fastapi(fastapi_endpoint), on_ninja(ninja_endpoint)):
        listed = located(site.post(params={"start": 1}))
        assert listed == [("query", "", "object (see message)", "object")]


def test_a_missing_member_of_fastapis_form_model_is_described():
    def endpoint(form: Annotated[Form, fastapi.Form()]):
        pass

    assert located(on_fastapi(endpoint).post(data={"api_key": 1})) == [
        ("body", "/age", "integer", None)
    ]


def test_ninjas_error_may_be_given_one_entry_without_a_list():
    exc = ninja.errors.ValidationError({"loc": ["a"], "msg": "Bad"})
    (violation,) = violations(sites.ninja_site(raises(exc)).post())
    assert (violation["field"], violation["message"]) == ("/a", "Bad")


def test_if_fastapis_internals_change_no_value_of_the_body_is_shown(monkeypatch):
    monkeypatch.setattr("skill_errors._adapters.fastapi._fields", lambda *_: [object()])
    listed = violations(native("fastapi", Line).post(json={"qty": "x"}))
    assert brief(listed) == [("/qty", "integer", "[redacted]")]


def test_a_missing_form_field_of_any_type_is_not_taken_for_a_file():
    def endpoint(note: Annotated[Any, fastapi.Form()]):
        pass

    assert brief(violations(on_fastapi(endpoint).post())) == [("/note", "any value", None)]


def fastapi_violations(app, url, **request):
    skill_errors.fastapi.install(app)
    return brief(violations(TestClient(app).post(url, **request)))


def test_an_overriding_dependency_brings_its_own_parameters_and_secrets(caplog):
    def original(word: int = 0): ...

    def override(word: Annotated[SecretStr, fastapi.Query(min_length=9)], count: int): ...

    warn_of_changed_internals.cache_clear()
    app, router = fastapi.FastAPI(), fastapi.APIRouter()
    router.post("/run", dependencies=[fastapi.Depends(original)])(lambda: None)
    app.include_router(router)
    assert fastapi_violations(app, "/run?word=abcd") == [("/word", "integer", "abcd")]
    app.dependency_overrides[original] = override
    assert brief(violations(TestClient(app).post("/run?word=abcd&count=x"))) == [
        ("/word", "length of at least 9", "[redacted]"),
        ("/count", "integer", "x"),
    ]
    assert not caplog.records


@pytest.mark.parametrize("embed", [False, True], ids=["whole body", "embedded"])
def test_a_body_that_the_view_and_a_dependency_both_take_is_reported_once(embed):
    def dependency(line: Annotated[Line, fastapi.Body(embed=embed)]): ...

    app = fastapi.FastAPI()
    app.post("/run", dependencies=[fastapi.Depends(dependency)])(dependency)
    body = {"line": {"qty": "x"}} if embed else {"qty": "x"}
    field = "/line/qty" if embed else "/qty"
    assert fastapi_violations(app, "/run", json=body) == [(field, "integer", "x")]


class Marked(BaseModel):
    word: int = Field(json_schema_extra={"format": "password"})


def test_json_schema_extra_marks_a_secret_on_fastapi():
    def run(
        body: Marked, code: Annotated[int, fastapi.Query(json_schema_extra={"writeOnly": True})]
    ):
        pass

    app = fastapi.FastAPI()
    app.post("/run")(run)
    listed = fastapi_violations(app, "/run?code=efgh", json={"word": "abcd"})
    assert listed == [("/word", "integer", "[redacted]"), ("/code", "integer", "[redacted]")]


def test_json_schema_extra_marks_a_secret_on_ninja():
    def run(request, body: ninja.Body[Marked], query: ninja.Query[Marked]): ...

    api = sites.ninja_api()
    api.post("/run")(run)
    skill_errors.ninja.install(api)
    response = sites.django_site([path("", api.urls)]).post("/run?word=efgh", json={"word": "abcd"})
    assert brief(violations(response)) == [("/word", "integer", "[redacted]")] * 2
