"""A secret stays hidden when it is repeated, or when it is sent under an ordinary name."""

import flask
import flask_restx
import marshmallow
import pytest
from pydantic import create_model
from webargs.flaskparser import use_args

from sites import drf_site

# isort: split
from rest_framework import serializers

from common import faults
from skill_errors.flask import SkillErrors


def test_what_is_redacted_in_one_violation_is_redacted_in_all():
    model = create_model("M", again=int, password=int, other=int)
    listed = faults(model, {"again": "hunter2", "password": "hunter2", "other": "x"})
    assert [actual for *_, actual in listed] == ["[redacted]", "[redacted]", "x"]


@pytest.mark.parametrize(
    "name", ["confirm", "card", "cc", "csc", "recoveryPhrase", "security_answer"]
)
def test_more_secret_names(name):
    assert faults(dict[str, int], {name: "x"})[0][2] == "[redacted]"


def on_drf():
    class Login(serializers.Serializer):
        word = serializers.IntegerField(source="password")

    site = drf_site(lambda _, request: Login(data=request.data).is_valid(raise_exception=True))
    return site.post(json={"word": "hunter2"}).text


def test_a_password_box_inside_an_object_that_is_sent_as_text():
    class Login(serializers.Serializer):
        word = serializers.CharField(style={"input_type": "password"})

    class Job(serializers.Serializer):
        login = Login()

    site = drf_site(lambda _, request: Job(data=request.data).is_valid(raise_exception=True))
    assert '"string of 18 characters"' in site.post(json={"login": '{"word": "hunter"}'}).text


def on_flask(app):
    SkillErrors(app)
    return app.test_client().post("/run", json={"word": "hunter2"}).text


def on_webargs():
    app = flask.Flask(__name__)
    app.post("/run")(use_args({"password": marshmallow.fields.Integer(data_key="word")})(print))
    return on_flask(app)


def on_restx():
    class Password(flask_restx.fields.String):
        __schema_format__ = "password"

    app = flask.Flask(__name__)
    login = flask_restx.Model("Login", {"word": Password(min_length=20)})
    app.post("/run")(lambda: login.validate(flask.request.json))
    return on_flask(app)


@pytest.mark.parametrize("send", [on_drf, on_webargs, on_restx])
def test_a_field_that_the_schema_knows_to_be_a_password(send):
    text = send()
    assert ('"actual":"[redacted]"' in text, "hunter2" in text) == (True, False)
