"""Generated credentials, sent under innocent names and quoted by validators, never come back."""

import json
import random
import string
from functools import partial

import fastapi
import flask
import flask_restx
import marshmallow
import pytest
from django import forms
from django.core.exceptions import ValidationError
from django.urls import path
from pydantic import BaseModel, field_validator
from webargs.flaskparser import use_args

import sites
from sites import drf_site

# isort: split
from rest_framework import serializers

import skill_errors.fastapi
import skill_errors.ninja
from skill_errors import SkillValidationError, Violation, render, validate
from skill_errors.django import validation_error
from skill_errors.flask import SkillErrors

KEY = "sk-Zk3v9QpLm2Xr7TnB4wYc8HsD"
LETTERS = string.ascii_letters + string.digits
QUOTINGS = (str, repr, json.dumps, str.upper, str.lower, lambda value: repr({"got": [value]}))


def credential(rng):
    """Give a credential, and the part of it that must not be seen."""
    long, short = ("".join(rng.choices(LETTERS, k=k)) for k in (rng.randint(32, 64), 10))
    digits, hexadecimal = "".join(rng.choices(string.digits, k=16)), rng.randbytes(20).hex()
    card = " ".join(digits[n : n + 4] for n in range(0, 16, 4))
    return rng.choice(
        [
            (long, long),
            (rng.choice(["key", "live", "pat"]) + rng.choice("-_") + long, long),
            (f"Bearer {long[:20]}.{long}", long),
            (hexadecimal, hexadecimal),
            (f"postgres://app:{short}@db/main", short),
            (f"Server=db;User=app;Password={short}", short),
            (f"https://maps.example/api?key={short}", short),
            (json.dumps({"word": short}), short),
            (digits, digits),
            (card, card),
        ]
    )


def refusing(exception, quoting):
    def check(value):
        raise exception(f"Refused: {quoting(value)}")

    return check


def on_drf(value, quoting):
    class Note(serializers.Serializer):
        text = serializers.CharField(validators=[refusing(serializers.ValidationError, quoting)])
        kind = serializers.ChoiceField(["a"])

    def post(self, request):
        Note(data=request.data, many=True).is_valid(raise_exception=True)

    errors, site = [], drf_site(post)
    site.settings["SKILL_ERRORS"] = {"on_error": lambda error, *_: errors.append(error)}
    return site.post(json=[{"text": value, "kind": value}]).text, errors[0]


def on_forms(value, quoting):
    class Note(forms.Form):
        text = forms.CharField(validators=[refusing(ValidationError, quoting)])
        kind = forms.ChoiceField(choices=[("a", "A")])

    error = validation_error(Note({"text": value, "kind": value}))
    return render(error).body.decode(), error


def on_flask(app, value):
    errors = []
    SkillErrors(app, on_error=lambda error, *_: errors.append(error))
    return app.test_client().post("/run", json={"text": value}).text, errors[0]


def on_webargs(value, quoting):
    app = flask.Flask(__name__)
    text = marshmallow.fields.String(validate=refusing(marshmallow.ValidationError, quoting))
    app.post("/run")(use_args({"text": text})(lambda arguments: {}))
    return on_flask(app, value)


def on_restx(value, quoting):
    app, parser = flask.Flask(__name__), flask_restx.reqparse.RequestParser()
    parser.add_argument("text", type=refusing(ValueError, quoting))
    app.post("/run")(lambda: parser.parse_args())
    return on_flask(app, value)


@pytest.mark.parametrize("send", [on_drf, on_forms, on_webargs, on_restx])
def test_no_part_of_a_credential_is_sent_or_printed(send):
    rng = random.Random(1)
    for _ in range(100):
        value, secret = credential(rng)
        body, error = send(value, rng.choice(QUOTINGS))
        said = f"{body} {error}".lower()
        assert "refused: " in said
        assert not any(secret[n : n + 8].lower() in said for n in range(len(secret) - 7))


@pytest.mark.parametrize("send", [on_drf, on_forms, on_webargs, on_restx])
def test_the_end_of_a_key_is_not_sent(send):
    body, _ = send(KEY, lambda value: value[-12:])
    assert ("Refused: [redacted]" in body, KEY[-12:] in body) == (True, False)


class Note(BaseModel):
    text: str
    count: int

    @field_validator("text")
    @classmethod
    def refuse(cls, text):
        raise ValueError("Refused: " + " ".join(quoting(text) for quoting in QUOTINGS))


def by_hand(body):
    text = json.loads(body)["text"]
    raise SkillValidationError(
        violations=[Violation("/text", f"not {text}", text, f"Refused: {text}")]
    )


def on_fastapi(**options):
    app = fastapi.FastAPI()

    @app.post("/run")
    def run(note: Note):
        pass

    skill_errors.fastapi.install(app, **options)
    return sites.Site(app)


def on_ninja(**options):
    api = sites.ninja_api()

    @api.post("/run")
    def run(request, note: Note):
        pass

    skill_errors.ninja.install(api, **options)
    return sites.django_site([path("", api.urls)])


EVERY_ADAPTER = {"FastAPI's own": on_fastapi, "Ninja's own": on_ninja}
for name, build in sites.SITES.items():
    EVERY_ADAPTER[name] = partial(build, lambda body: validate(Note, body))
    EVERY_ADAPTER[f"{name}, by hand"] = partial(build, by_hand)


@pytest.mark.parametrize("name", EVERY_ADAPTER)
def test_on_every_adapter_none_is_in_a_response_an_error_or_the_log(name, caplog):
    caplog.set_level("DEBUG", "skill_errors")
    rng, errors = random.Random(name), []
    site = EVERY_ADAPTER[name](on_error=lambda error, *_: errors.append(error))
    for _ in range(20):
        value, secret = credential(rng)
        said = (
            f"{site.post(json={'text': value, 'count': value}).text} {errors.pop()} {caplog.text}"
        )
        assert "Refused: " in said
        assert not any(secret[n : n + 8].lower() in said.lower() for n in range(len(secret) - 7))
