import copy
import datetime
import json
from functools import partial
from typing import Annotated, List, Literal  # noqa: UP035

import fastapi
import jsonschema
import pytest
from fastapi.exceptions import RequestValidationError
from openapi_schema_validator import OAS30Validator, OAS31Validator
from openapi_spec_validator import validate as validate_document
from pydantic import BaseModel, Field, WithJsonSchema

import skill_errors.fastapi
from common import examples, sent
from sites import Site
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    Retry,
    SkillError,
    SkillValidationError,
    VersionIncompatibleError,
    deadline,
    http_error,
)
from skill_errors.openapi import error_responses


class Plan(BaseModel):
    name: str


class QuotaError(SkillError):
    code = "QUOTA_EXCEEDED"
    status = 400

    def __init__(self, *, plans: list[Plan], resets: datetime.date | None = None):
        super().__init__(details={"plans": plans, "resets": resets})


class ExpiredError(AuthRequiredError):
    code = "TOKEN_EXPIRED"


def media(response):
    return response["content"]["application/json"]


def details(response):
    return media(response)["schema"]["properties"]["error"]["properties"]["details"]["properties"]


@pytest.mark.parametrize(("error", "envelope"), examples())
def test_the_schema_fits_what_is_sent_and_types_every_detail(error, envelope):
    response = error_responses(type(error))[error.status]
    schema = media(response)["schema"]
    for document in (
        envelope,
        *(example["value"] for example in media(response)["examples"].values()),
    ):
        jsonschema.validate(document, schema)
    for name in envelope["error"]["details"]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"error": envelope["error"] | {"details": {name: {}}}}, schema)


def test_statuses_headers_and_editions():
    responses = error_responses(
        AuthRequiredError, EndpointUnreachableError, ExecutionTimeoutError(status=408)
    )
    assert {status: sorted(response["headers"]) for status, response in responses.items()} == {
        401: ["Cache-Control", "WWW-Authenticate"],
        408: ["Cache-Control", "Retry-After"],
        502: ["Cache-Control", "Retry-After"],
        503: ["Cache-Control", "Retry-After"],
    }
    assert "EXECUTION_TIMEOUT" not in json.dumps(
        error_responses(ExecutionTimeoutError, edition="ssp-1.0")
    )
    with pytest.raises(TypeError, match="SkillError"):
        error_responses(KeyError)


def test_errors_that_share_a_status_merge():
    (response,) = error_responses(AuthRequiredError, ExpiredError).values()
    assert list(media(response)["examples"]) == ["AUTH_REQUIRED", "TOKEN_EXPIRED"]
    for error in (AuthRequiredError(), ExpiredError()):
        jsonschema.validate(error.to_dict(), media(response)["schema"])


def test_a_providers_own_keywords_are_its_details():
    described = details(error_responses(QuotaError)[400])
    assert described["resets"] == {"type": "string", "format": "date"}
    assert described["plans"]["items"]["properties"]["name"]["type"] == "string"


class Cat(BaseModel):
    kind: Literal["cat"]
    const: int = Field(gt=0, lt=10, examples=[1])  # a field with a keyword's name
    nickname: str | None = None


class Dog(BaseModel):
    kind: Literal["dog"]
    friends: list["Dog"] = []


class Kennel(BaseModel):
    pet: Cat | Dog = Field(discriminator="kind")
    code: Annotated[str | None, WithJsonSchema({"type": ["string", "null"]})] = None
    tags: Annotated[list, WithJsonSchema({"type": "array", "items": True})] = []


CAT = Cat(kind="cat", const=1)
HINTS = [  # a hint, a value that it allows, and one that it does not
    (Literal["gold"], "gold", "silver"),
    (Literal["gold", None], None, "silver"),
    (tuple[int, str], (1, "a"), [1.5, "a"]),
    (tuple[int, ...], (1, 2, 3), ["a"]),
    (tuple[()], (), [1]),
    (list[str | None], ["a", None], [1]),
    (List, [1], "a"),  # noqa: UP006
    (int | str | None, "a", []),
    (dict[Literal["a"], int | None], {"a": None}, {"a": "b"}),
    (Cat, CAT, {"kind": "cat", "const": -1}),
    (Cat, CAT, {"kind": "cat", "const": 11}),
    (Cat, CAT, {"kind": "cat"}),
    (Dog, Dog(kind="dog", friends=[Dog(kind="dog")]), {"kind": "cat"}),
    (Kennel, Kennel(pet=CAT, tags=[1]), {"pet": {"kind": "fish"}}),
    (dict[str, Plan], {"a": Plan(name="b")}, {"a": {}}),
]


def error_class(hint):
    def constructor(self, *, value: hint):
        SkillError.__init__(self, details={"value": value})

    return type("Own", (SkillError,), {"code": "OWN", "status": 409, "__init__": constructor})


@pytest.mark.parametrize("version", ["3.0.3", "3.1.0"])
@pytest.mark.parametrize("hint", [row[0] for row in HINTS])
def test_own_classes_are_valid_in_both_versions_of_openapi(hint, version):
    responses = error_responses(error_class(hint), *(type(error) for error, _ in examples()))
    document = {
        "openapi": version,
        "info": {"title": "Skills", "version": "1"},
        "paths": {"/run": {"post": {"responses": responses}}},
    }
    validate_document(json.loads(json.dumps(document)))


@pytest.mark.parametrize("validator", [OAS30Validator, OAS31Validator])
@pytest.mark.parametrize(("hint", "good", "bad"), HINTS)
def test_own_classes_mean_the_same_in_both_versions_of_openapi(hint, good, bad, validator):
    cls = error_class(hint)
    schema = validator(details(error_responses(cls)[409])["value"])
    assert schema.is_valid(sent(cls(value=good))["details"]["value"])
    assert not schema.is_valid(bad)


def test_a_type_that_pydantic_does_not_know_allows_anything():
    assert details(error_responses(error_class(type("Unknown", (), {})))[409]) == {"value": {}}


@pytest.mark.parametrize(
    ("cls", "added"),
    [
        (SkillError, {"error_id"}),
        (ExecutionTimeoutError, {"error_id", "retry_if_idempotent"}),
        (EndpointUnreachableError, {"error_id", "retry_if_idempotent"}),
        (AuthRequiredError, set()),
    ],
)
def test_the_details_that_we_add_are_described(cls, added):
    described = details(error_responses(cls)[cls.status])
    assert described.keys() & {"error_id", "retry_if_idempotent"} == added


def make_app(**options):
    app = fastapi.FastAPI()
    skill_errors.fastapi.install(app, **options)

    @deadline(ms=60_000)
    async def endpoint(count: int, plan: Plan) -> str:
        return plan.name * count

    app.post("/plain")(endpoint)
    app.post("/own", responses=error_responses(QuotaError, VersionIncompatibleError))(endpoint)
    app.get("/nothing")(lambda: "ok")
    return app


def test_fastapis_422_becomes_the_400_that_is_sent():
    app = make_app()
    document = json.loads(json.dumps(app.openapi()))
    assert app.openapi() == document
    validate_document(document)
    responses = {
        path: next(iter(item.values()))["responses"] for path, item in document["paths"].items()
    }
    assert [list(statuses) for statuses in responses.values()] == [
        ["200", "400"],
        ["200", "400", "422"],
        ["200"],
    ]
    assert list(document["components"]["schemas"]) == ["Plan"]
    for path in ("/plain", "/own"):
        jsonschema.validate(Site(app).post(path).json(), media(responses[path]["400"])["schema"])
    assert Site(app).post("/plain?count=2", json={"name": "a"}).json() == "aa"


def test_outside_paths_the_422_stays():
    document = make_app(paths=["/own"]).openapi()
    assert list(document["paths"]["/plain"]["post"]["responses"]) == ["200", "422"]
    validate_document(document)


def test_a_mounted_applications_document_is_corrected_too():
    app, mounted = fastapi.FastAPI(), fastapi.FastAPI()
    mounted.get("/{name}/x")(lambda name: name)
    app.mount("/sub", mounted)
    skill_errors.fastapi.install(app)
    document = Site(app).get("/sub/openapi.json").json()
    assert list(document["paths"]["/{name}/x"]["get"]["responses"]) == ["200", "400"]


MEMBER = {"code": "VALIDATION_ERROR", "message": "m"}
VIOLATION = {"field": "", "expected": "a", "actual": None, "message": "m"}


@pytest.mark.parametrize(
    "member",
    [
        {"code": "VALIDATION_ERROR"},
        {"message": "m"},
        MEMBER | {"code": "OTHER"},
        MEMBER | {"message": 5},
        MEMBER | {"retry": {"max_attempts": 1}},
        MEMBER | {"details": {"total": "many"}},
        MEMBER | {"details": {"violations": [{"field": ""}]}},
        MEMBER | {"details": {"violations": [VIOLATION | {"in": 5}]}},
        None,
    ],
)
def test_the_schema_refuses_what_is_never_sent(member):
    schema = media(error_responses(SkillValidationError)[400])["schema"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"error": member} if member else {}, schema)


def test_a_merged_schema_refuses_another_code():
    response = error_responses(AuthRequiredError, ExpiredError)[401]
    assert response["description"] == "AUTH_REQUIRED or TOKEN_EXPIRED"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"error": MEMBER}, media(response)["schema"])


def test_two_examples_of_one_code_are_both_kept():
    response = error_responses(AuthRequiredError("One"), AuthRequiredError("Two"))[401]
    summaries = {name: example["summary"] for name, example in media(response)["examples"].items()}
    assert summaries == {"AUTH_REQUIRED": "One", "AUTH_REQUIRED_2": "Two"}


@pytest.mark.parametrize("error", [http_error(429), ExecutionTimeoutError(retry=Retry(1, 0))])
def test_retry_after_is_described_even_where_the_example_lacks_it(error):
    assert "Retry-After" in error_responses(error)[error.status]["headers"]


def test_a_keyword_without_a_type_allows_anything():
    class LooseError(AuthRequiredError):
        def __init__(self, value): ...

    assert details(error_responses(LooseError)[401])["value"] == {}


def with_parameter(count: int): ...


def with_body(plan: Plan): ...


def responses_of(endpoint, **keywords):
    app = fastapi.FastAPI()
    skill_errors.fastapi.install(app, paths=["/run"])
    app.post("/run", **keywords)(endpoint)
    return app.openapi()["paths"]["/run"]["post"]["responses"]


@pytest.mark.parametrize("endpoint", [with_parameter, with_body])
def test_a_route_that_declares_its_own_422_still_gets_the_400(endpoint):
    responses = responses_of(endpoint, responses={422: {"description": "Mine"}})
    assert list(responses) == ["200", "400", "422"]


def test_a_400_that_has_only_a_description_gets_the_schema():
    response = responses_of(with_body, responses={400: {"description": "Mine"}})["400"]
    assert response["description"] == "Mine"
    assert media(response) == media(error_responses(SkillValidationError)[400])


def test_a_400_of_ones_own_is_joined_to_ours():
    schema = media(responses_of(with_body, responses=error_responses(QuotaError))["400"])["schema"]
    assert [choice["title"] for choice in schema["anyOf"]] == ["QUOTA_EXCEEDED", "VALIDATION_ERROR"]


def documented_statuses(app):
    paths = app.openapi()["paths"]
    return {path: list(paths[path]["post"]["responses"])[1] for path in paths}


@pytest.mark.parametrize(("paths", "status"), [(None, "422"), (["/skills"], "400")])
def test_with_a_handler_of_ones_own_the_422_stays_unless_it_is_under_paths(paths, status):
    app = fastapi.FastAPI(exception_handlers={RequestValidationError: print})
    skill_errors.fastapi.install(app, paths=paths)
    for path in ("/shop", "/skills"):
        app.post(path)(with_body)
    assert documented_statuses(app) == {"/shop": "422", "/skills": status}


@pytest.mark.parametrize("has_own_options", [False, True])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_mounted_applications_document_follows_paths(depth, has_own_options):
    options = {"paths": ["/api" * depth + "/skills"]}
    app = sub = fastapi.FastAPI(exception_handlers={RequestValidationError: print})
    for path in ("/shop", "/skills"):
        sub.post(path)(with_body)
    if has_own_options:
        skill_errors.fastapi.install(sub, **options)
    for _ in range(depth):
        app, inner = fastapi.FastAPI(), app
        app.mount("/api", inner)
    skill_errors.fastapi.install(app, **options)
    assert Site(app).post("/api" * depth + "/skills").status_code == 400
    assert documented_statuses(sub) == {"/shop": "422", "/skills": "400"}


def test_a_document_that_is_also_served_outside_paths_is_left_alone():
    app, sub = fastapi.FastAPI(), fastapi.FastAPI()
    sub.post("/run")(with_body)
    for prefix in ("/shop", "/skills"):
        app.mount(prefix, sub)
    skill_errors.fastapi.install(app, paths=["/skills"])
    assert Site(app).post("/skills/run").status_code == 400
    assert documented_statuses(sub) == {"/run": "422"}


def test_a_document_of_ones_own_may_lack_parts_and_have_others():
    for document in ({}, {"paths": {"/run": {"summary": "Run", "get": {}}}, "components": {}}):
        app = fastapi.FastAPI()
        app.openapi = partial(copy.deepcopy, document)
        skill_errors.fastapi.install(app)
        assert app.openapi() == document


def test_a_classs_example_has_details():
    (example,) = media(error_responses(SkillValidationError)[400])["examples"].values()
    assert example["value"]["error"]["details"]["violations"]
