import datetime
import json

import fastapi
import jsonschema
import pytest
from openapi_spec_validator import validate as validate_document
from pydantic import BaseModel

import skill_errors.fastapi
from sites import Site
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    SkillError,
    VersionIncompatibleError,
    deadline,
)
from skill_errors.openapi import error_responses
from support import examples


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
