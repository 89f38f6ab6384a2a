"""A framework's stock message is sent as it is, but for a value that may not be shown."""

import datetime
import decimal
import re
import uuid
from typing import Annotated, Any, get_args

import flask
import flask_restx
import marshmallow
import pydantic
import pytest
from django import forms
from django.core import validators as django_validators
from django.core.exceptions import ValidationError
from django.db import models
from django.urls import path
from marshmallow import fields, validate
from pydantic_core import PydanticKnownError, core_schema
from webargs.flaskparser import use_args

import sites

# isort: split
from rest_framework import serializers

from common import raises, refusal
from skill_errors._validation.phrases import MESSAGES, PHRASES
from skill_errors._validation.pydantic.error_types import CHOICES, MISSING, TAG_ERRORS
from skill_errors.django import validation_error
from skill_errors.flask import SkillErrors

TOKEN = "Zk3v9QpLm2Xr7TnB4wYc8HsD"
ID = "cus_NffrFeUfNV2HibQx7"  # a choice that looks like a token
LIMIT = 1234567890123456789  # a limit that looks like a card number
WRONG = [None, "", "tomorrow", "a b", "\0", "1.234", "12345.6", 3, -LIMIT * 2, LIMIT * 2, True]
WRONG += [[], ["x"], ["a", "a", "a"], {"a": 1}, TOKEN, "a word" * 2000]


def beside(messages):
    """Other members of a request, which hold every word of `messages`, even as secrets."""
    words = sorted(
        {word for message in messages for word in re.findall("[A-Za-z]+", message[:200])}
    )
    secrets = [word for word in words if word not in str(WRONG)]
    return {"url": "https://a.example/?limit=1000&view=list&format=json", "passwords": secrets}


def without_values(message, value):
    is_withheld = len(str(value)) > 16 and isinstance(value, str | int)
    quote = re.escape(str(value).strip().removeprefix("-"))
    return re.sub(f"-?{quote}", "[redacted]", message) if is_withheld else message


def assert_stock(sent, stock, value):
    assert len(sent) == len(stock)
    for ours, theirs in zip(sent, stock, strict=True):
        if ours != "Required field is missing":
            assert ours == without_values(theirs, value)


def flat(errors):
    if isinstance(errors, dict | list):
        members = errors.values() if isinstance(errors, dict) else errors
        return [message for member in members for message in flat(member)]
    return [str(errors)]


def messages_of(response):
    return [each["message"] for each in response["error"]["details"]["violations"]]


def django_validated(field_class):
    return {
        "length validators": field_class(
            validators=[
                django_validators.MinLengthValidator(5),
                django_validators.MaxLengthValidator(1),
            ]
        ),
        "slug validator": field_class(validators=[django_validators.validate_slug]),
    }


class Inner(serializers.Serializer):
    n = serializers.IntegerField()


def drf_fields():
    s = serializers
    plain = (
        """Boolean Email Slug URL UUID IPAddress Float Date Time DateTime Duration File HStore"""
    )
    return {
        **{name: getattr(s, f"{name}Field")() for name in plain.split()},
        **django_validated(s.CharField),
        "Char": s.CharField(min_length=4, max_length=9),
        "Regex": s.RegexField("^x$"),
        "Integer": s.IntegerField(min_value=-LIMIT, max_value=LIMIT),
        "Decimal": s.DecimalField(4, 2),
        "Date with formats": s.DateField(input_formats=["%d%m%Y%H%M%S%f", "iso-8601"]),
        "Choice": s.ChoiceField([ID]),
        "MultipleChoice": s.MultipleChoiceField(choices=[ID], allow_empty=False),
        "List": s.ListField(child=s.DateTimeField(), min_length=2, max_length=2),
        "Dict": s.DictField(child=s.DurationField(), allow_empty=False),
        "Serializer": Inner(),
        "many": Inner(many=True, allow_empty=False, max_length=2),
    }


@pytest.mark.parametrize("name", drf_fields())
def test_drf(name):
    checker = type("Checker", (serializers.Serializer,), {"a": drf_fields()[name]})
    site = sites.drf_site(
        lambda _, request: checker(data=request.data).is_valid(raise_exception=True)
    )
    for value in WRONG:
        if not (bare := checker(data={"a": value})).is_valid():
            stock = flat(bare.errors)
            response = site.post(json={"a": value, **beside(stock)})
            assert_stock(messages_of(response.json()), stock, value)


def form_fields():
    plain = "Email Slug UUID Float Date Time DateTime Duration JSON"
    return {
        **{name: getattr(forms, f"{name}Field")() for name in plain.split()},
        **django_validated(forms.CharField),
        "Char": forms.CharField(min_length=4, max_length=9),
        "Regex": forms.RegexField("^x$"),
        "Integer": forms.IntegerField(min_value=-LIMIT, max_value=LIMIT),
        "step": forms.IntegerField(step_size=7),
        "Decimal": forms.DecimalField(max_digits=4, decimal_places=2),
        "Choice": forms.ChoiceField(choices=[(ID, "A")]),
    }


@pytest.mark.parametrize("name", form_fields())
def test_django_forms(name):
    members = {"a": form_fields()[name], "passwords": forms.JSONField(required=False)}
    form = type("Form", (forms.Form,), members)
    for value in (str(value) for value in WRONG if not isinstance(value, list | dict)):
        if stock := list(form({"a": value}).errors.get("a", ())):
            error = validation_error(form({"a": value, **beside(stock)}))
            assert_stock([each.message for each in error.violations], stock, value)


@pytest.mark.parametrize(
    "name",
    ["Boolean", "Date", "DateTime", "Duration", "Time", "Decimal", "UUID", "GenericIPAddress"],
)
def test_djangos_model_fields(name):
    with pytest.raises(ValidationError) as caught:
        getattr(models, f"{name}Field")().clean("tomorrow", None)
    assert [
        each.message for each in validation_error(caught.value).violations
    ] == caught.value.messages


def marshmallow_fields():
    plain = (
        "String UUID Integer Float Decimal Boolean DateTime Time Date TimeDelta Url Email IP Dict"
    )
    return {
        **{name: getattr(fields, name)() for name in plain.split()},
        "List": fields.List(fields.Integer()),
        "Tuple": fields.Tuple([fields.Integer()]),
        "Nested": fields.Nested({"n": fields.Integer()}),
        "Range": fields.Integer(validate=validate.Range(-LIMIT, LIMIT)),
        "Length": fields.String(validate=validate.Length(4, 9)),
        "Regexp": fields.String(validate=validate.Regexp("^x$")),
        "OneOf": fields.String(validate=validate.OneOf(["json", ID])),
        "NoneOf": fields.String(validate=validate.NoneOf(["tomorrow"])),
        "ContainsOnly": fields.List(fields.String(), validate=validate.ContainsOnly([ID])),
        "own template": fields.String(validate=validate.OneOf([ID], error="{input}? {choices}!")),
    }


@pytest.mark.parametrize("name", marshmallow_fields())
def test_marshmallow(name):
    members = {"a": marshmallow_fields()[name], "url": fields.Url(), "passwords": fields.Raw()}
    schema, app = marshmallow.Schema.from_dict(members)(), flask.Flask(__name__)
    app.post("/")(use_args(schema)(lambda arguments: {}))
    SkillErrors(app)
    for value in WRONG:
        if stock := flat(schema.validate({"a": value})):
            response = app.test_client().post("/", json={"a": value, **beside(stock)})
            assert_stock(messages_of(response.json), stock, value)


def test_flask_restx():
    app = flask.Flask(__name__)
    model = flask_restx.Model("M", {"a": flask_restx.fields.String(enum=[ID])})
    app.post("/")(lambda: model.validate(flask.request.json))
    SkillErrors(app)
    response = app.test_client().post("/", json={"a": TOKEN})
    assert messages_of(response.json) == [f"'[redacted]' is not one of ['{ID}']"]


def test_a_validator_that_writes_the_value_into_its_own_template_is_not_trusted():
    class Refuse:
        def __call__(self, value):
            self.message = f"Not {value}"
            raise ValidationError(self.message)

    form = type("Form", (forms.Form,), {"a": forms.CharField(validators=[Refuse()])})
    assert validation_error(form({"a": TOKEN})).violations[0].message == "Not [redacted]"


def known_error(kind):
    """One of pydantic's own errors, with whatever context its type needs."""
    context = {}
    while True:
        try:
            return PydanticKnownError(kind, context or None)
        except TypeError as missing:
            name = re.search(r"'(\w+)'", str(missing).partition(":")[2])[1]
            context[name] = "tomorrow" if name in context else 1234567890


# We have words of our own for the rest, which the protocol's examples or JSON's types call for.
PYDANTIC_TYPES = [
    kind
    for kind in get_args(core_schema.ErrorType)
    if kind in PHRASES
    and PHRASES[kind] not in MESSAGES
    and kind not in (*MISSING, *CHOICES, *TAG_ERRORS)
]


@pytest.mark.parametrize("kind", PYDANTIC_TYPES)
def test_each_of_pydantics_errors(kind):
    error = known_error(kind)
    check = pydantic.BeforeValidator(lambda value: raises(error)())
    hint = pydantic.create_model("M", a=Annotated[Any, check])
    with pytest.raises(pydantic.ValidationError) as caught:
        hint.model_validate_json('{"a": "x"}')
    stock = caught.value.errors()[0]["msg"]
    assert refusal(hint, {"a": "x", **beside([stock])}).violations[0].message == stock


@pytest.mark.parametrize(
    "hint",
    [
        uuid.UUID,
        datetime.datetime,
        datetime.timedelta,
        decimal.Decimal,
        pydantic.HttpUrl,
        pydantic.PostgresDsn,
        pydantic.IPvAnyNetwork,
        pydantic.ByteSize,
        pydantic.Base64Bytes,
    ],
    ids=lambda hint: getattr(hint, "__name__", None),
)
@pytest.mark.parametrize("value", ["tomorrow!", "ftp://a.example", "2024-13-45"])
def test_pydantics_reasons(hint, value):
    check = pydantic.AfterValidator(lambda value: raises(ValueError("No"))())
    adapter = pydantic.TypeAdapter(Annotated[hint, check])
    with pytest.raises(pydantic.ValidationError) as caught:
        adapter.validate_json(f'"{value}"')
    stock = caught.value.errors()[0]["msg"].removeprefix("Value error, ")
    assert refusal(adapter, f'"{value}"').violations[0].message == stock


def test_djangos_validation_error_can_be_mapped_through_the_exceptions_option():
    class Person(models.Model):
        age = models.IntegerField(validators=[django_validators.MinValueValidator(18)])

        class Meta:
            app_label = "stock_messages"

        def save(self):
            self.clean_fields()

    options = {"exceptions": {ValidationError: "skill_errors.django.validation_error"}}
    site = sites.django_site(
        [path("run", lambda request: Person(age=3).save())], SKILL_ERRORS=options
    )
    response = site.post()
    (violation,) = response.json()["error"]["details"]["violations"]
    assert (response.status_code, violation["field"]) == (400, "/age")
    assert violation["message"] == "Ensure this value is greater than or equal to 18."
