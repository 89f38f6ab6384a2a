"""The recipes for flask-pydantic and flask-openapi3, run as they stand in the docs."""

import re

import flask_pydantic
import pytest
from pydantic import BaseModel, SecretStr, field_validator

from common import ROOT, SECRET, brief


class Login(BaseModel):
    user: int
    password: str = ""
    word: SecretStr = SecretStr("")
    again: str = ""

    @field_validator("again")
    @classmethod
    def same(cls, again, info):
        raise ValueError(f"{again} is not {info.data['word'].get_secret_value()}")


class Page(BaseModel):
    size: int = 1


@pytest.fixture(params=["app", "api"])
def client(request):
    page = (ROOT / "docs" / "validation.md").read_text(encoding="utf-8")
    names = {"__name__": __name__}
    exec(re.search(r"```python\n(import flask_openapi3.*?)```", page, re.S)[1], names)
    app = names[request.param]
    checked = flask_pydantic.validate() if request.param == "app" else lambda view: view

    @app.post("/json")
    @checked
    def in_json(body: Login, query: Page):
        return {}

    @app.post("/form")
    @checked
    def in_form(form: Login):
        return {}

    return app.test_client()


@pytest.mark.parametrize(("path", "part"), [("/json", "json"), ("/form", "data")])
@pytest.mark.parametrize(
    ("sent", "violation"),
    [
        ({"password": SECRET}, ("/user", "any value", None)),
        ({"user": SECRET}, ("/user", "integer", "[redacted]")),
        (
            {"user": 1, "word": SECRET, "again": SECRET[:-1]},
            ("/again", "valid value (see message)", "[redacted]"),
        ),
    ],
)
def test_a_fault_is_a_violation_without_the_password(client, path, part, sent, violation):
    response = client.post(path, **{part: sent})
    assert (response.status_code, response.json["error"]["code"]) == (400, "VALIDATION_ERROR")
    assert brief(response.json["error"]["details"]["violations"]) == [violation]
    assert "Plante" not in response.text


def test_a_fault_in_the_query_is_named(client):
    error = client.post("/json?size=big", json={"user": 1}).json["error"]
    assert brief(error["details"]["violations"]) == [("/size", "integer", "[redacted]")]


@pytest.mark.parametrize("body", ["[]", "null", "5", "{", '"text"'])
def test_a_body_that_is_not_an_object_is_the_callers_fault(client, body):
    response = client.post("/json", data=body, content_type="application/json")
    assert (response.status_code, response.json["error"]["code"]) == (400, "VALIDATION_ERROR")


def test_a_good_request_passes(client):
    assert client.post("/json", json={"user": 1}).status_code == 200
