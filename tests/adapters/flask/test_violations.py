"""Bad input, as webargs, flask-smorest, APIFlask, flask-restx and Flask-RESTful report it."""

import enum
import logging
import re

import apiflask
import flask
import flask_restful
import flask_restx
import flask_smorest
import pydantic
import pytest
from flask_restful import inputs, reqparse
from marshmallow import Schema, ValidationError, fields, validate, validates_schema
from webargs.fields import DelimitedList
from webargs.flaskparser import use_args

from common import SECRET, brief
from skill_errors._adapters.flask import violations as module
from skill_errors._core.log import warn_of_changed_internals
from skill_errors.flask import SkillErrors


def view(*_, **__):
    return {}


def on_webargs(schema, location, **options):
    app = flask.Flask(__name__)
    app.post("/<n>")(use_args(schema, location=location, **options)(view))
    return app


def on_smorest(schema, location):
    app = flask.Flask(__name__)
    app.config.update(API_TITLE="a", API_VERSION="1", OPENAPI_VERSION="3.1.0")
    blueprint = flask_smorest.Blueprint("a", __name__)
    blueprint.post("/<n>")(blueprint.arguments(schema, location=location)(view))
    flask_smorest.Api(app).register_blueprint(blueprint)
    return app


def on_apiflask(schema, location):
    app = apiflask.APIFlask(__name__)
    app.post("/<n>")(app.input(schema, location=location)(lambda **_: {}))
    return app


@pytest.fixture(params=[on_webargs, on_smorest, on_apiflask])
def build(request):
    return request.param


def answer(app, url="/x", method="POST", **request):
    SkillErrors(app)
    return app.test_client(use_cookies=False).open(url, method=method, **request)


def violations(app, url="/x", **request):
    response = answer(app, url, **request)
    assert (response.status_code, SECRET in response.text) == (400, False)
    return response.json["error"]["details"]["violations"]


def located(listed):
    return [(*short, v.get("in")) for short, v in zip(brief(listed), listed, strict=True)]


def quote(value):
    raise ValidationError(f"{value} is refused")


class Line(Schema):
    count = fields.Integer(required=True, data_key="itemCount")
    word = fields.String(metadata={"format": "password"}, validate=quote)


class Order(Schema):
    lines = fields.Nested(Line, many=True)
    sizes = fields.Dict(fields.String(validate=validate.Length(max=3)), fields.Nested(Line))


def test_pointers_lead_into_the_callers_document(build):
    lines = [{"itemCount": "x"}, {"word": SECRET}, "x", {"itemCount": 1, "a/b": 2}]
    body = {"lines": lines, "sizes": {"long": {"itemCount": 1}, "key": {}}}
    listed = violations(build(Order, "json"), json=body)
    assert brief(listed) == [
        ("/lines/0/itemCount", "integer", "x"),
        ("/lines/1/itemCount", "integer", None),
        ("/lines/1/word", "string (see message)", "[redacted]"),
        ("/lines/2", "object", "x"),
        ("/lines/3/a~1b", "no such field", "integer of 1 digit"),
        ("/sizes/long", "length of at most 3", "long"),
        ("/sizes/key/itemCount", "integer", None),
    ]
    assert [v["message"] for v in listed[:3]] == [
        "Not a valid integer.",
        "Required field is missing",
        "[redacted] is refused",
    ]


Size = enum.Enum("Size", {"SMALL": "s", "LARGE": "l"})


def raise_dict(value):
    raise ValidationError({"a": "Bad"})


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        (fields.Integer(), None, ("/x", "integer", None)),
        (fields.Email(), "a", ("/x", "string (email format)", "a")),
        (fields.String(validate=validate.URL()), "a", ("/x", "string (URI format)", "a")),
        (fields.Date(), "2024-13-45", ("/x", "string (date format)", "2024-13-45")),
        (fields.Enum(Size), "a", ("/x", "one of: SMALL, LARGE", "a")),
        (fields.Enum(Size, by_value=True), "a", ("/x", "one of: s, l", "a")),
        (fields.String(validate=validate.OneOf("ab")), "c", ("/x", "one of: a, b", "c")),
        (fields.String(validate=validate.OneOf("ab")), 1, ("/x", "one of: a, b", 1)),
        (fields.String(validate=validate.Regexp("a+")), "c", ("/x", "string matching a+", "c")),
        (fields.String(validate=validate.Regexp("a+")), 1, ("/x", "string matching a+", 1)),
        (
            fields.String(validate=validate.Regexp("a+", re.I, error="No")),
            "c",
            ("/x", "string matching (?i)a+", "c"),
        ),
        (fields.String(validate=validate.Length(equal=2)), "c", ("/x", "length of 2", "c")),
        (fields.String(validate=validate.Equal("a")), "c", ("/x", "string (see message)", "c")),
        (fields.Integer(validate=validate.Range(1, 5)), 0, ("/x", "at least 1 and at most 5", 0)),
        (
            fields.Integer(
                validate=validate.And(
                    validate.Range(0, 5, min_inclusive=False, max_inclusive=False)
                )
            ),
            0,
            ("/x", "greater than 0 and less than 5", 0),
        ),
        (
            fields.Integer(validate=[validate.Range(1), quote]),
            2,
            ("/x", "integer (see message)", 2),
        ),
        (fields.Tuple([fields.String(), fields.Float()]), ["a", "b"], ("/x/1", "number", "b")),
        (fields.List(fields.Boolean()), [7], ("/x/0", "boolean", 7)),
        (fields.Nested(Line, many=True), 1, ("/x", "array", 1)),
        (fields.Nested(Line), 1, ("/x", "object", 1)),
        (fields.Pluck(Line, "count"), "a", ("/x", "integer", "a")),
        (fields.Dict(validate=raise_dict), {"a": 1}, ("/x/a", "valid value (see message)", 1)),
        (fields.String(validate=validate.Length(min=2)), "c", ("/x", "length of at least 2", "c")),
        (fields.Nested(Line(many=True)), 1, ("/x", "array", 1)),
    ],
)
def test_what_each_field_expects(field, value, expected):
    assert brief(violations(on_webargs({"x": field}, "json"), json={"x": value})) == [expected]


def test_a_schema_for_a_list():
    assert brief(violations(on_webargs(Line(many=True), "json"), json=[{}])) == [
        ("/0/itemCount", "integer", None)
    ]
    assert brief(violations(on_webargs(Line(many=True), "json"), json=1)) == [("", "array", 1)]


class Numbered(pydantic.BaseModel):
    n: int


@pytest.mark.parametrize(
    ("source", "request_", "actual", "location"),
    [
        ("query", {"query_string": "n=a"}, "a", "query"),
        ("form", {"data": {"n": "a"}}, "a", None),
        ("path", {}, "x", "path"),
        ("headers", {"headers": {"N": SECRET}}, "[redacted]", "header"),
        ("cookies", {"headers": {"Cookie": f"n={SECRET}"}}, "[redacted]", "cookie"),
    ],
)
def test_each_location(build, source, request_, actual, location):
    for app in (
        build(Schema.from_dict({"n": fields.Integer()}), source),
        on_apiflask(Numbered, source),
    ):
        assert located(violations(app, **request_)) == [("/n", "integer", actual, location)]


def test_a_parameter_is_named_whole():
    schema = {"a": fields.List(fields.Integer()), "b": DelimitedList(fields.Integer())}
    assert located(violations(on_webargs(schema, "query"), "/x?a=1&a=x&b=1,x")) == [
        ("/a", "integer", "x", "query"),
        ("/b", "integer", "1,x", "query"),
    ]


def test_only_the_headers_that_a_schema_reads_are_taken_out_of_its_texts():
    class Headers(Schema):
        word = fields.String(data_key="x-word")

        @validates_schema
        def check(self, data, **_):
            raise ValidationError(f"{data['word']} must be 1 or 2")

    (only,) = violations(on_webargs(Headers, "headers"), headers={"X-Word": SECRET}, data="ab")
    assert only["message"] == "[redacted] must be 1 or 2"


@pytest.mark.parametrize("body", [b"{", b"\xff", b"[" * 100_000, b"1" * 5000], ids=range(4))
def test_a_body_that_is_not_json(build, body):
    listed = violations(build(Line, "json"), data=body, content_type="application/json")
    assert brief(listed) == [("", "JSON document", None)]


@pytest.mark.parametrize(("chosen", "status"), [(None, 400), (409, 409)])
def test_the_applications_status_and_headers_are_kept(chosen, status):
    app = on_webargs(Line, "json", error_status_code=chosen, error_headers={"X-A": "b"})
    response = answer(app, json={})
    assert (response.status_code, response.headers["X-A"]) == (status, "b")
    assert response.json["error"]["details"]["violations"][0]["field"] == "/itemCount"


def test_marshmallows_own_error_in_a_view_is_a_crash():
    app = flask.Flask(__name__)
    app.post("/x")(lambda: Line().load({}))
    assert answer(app).status_code == 500


def test_apiflask_with_a_pydantic_model():
    class Login(pydantic.BaseModel):
        word: pydantic.SecretStr
        sizes: list[int | bool]

    listed = violations(on_apiflask(Login, "json"), json={"word": 1234, "sizes": ["a"]})
    assert brief(listed) == [
        ("/word", "string", "[redacted]"),
        ("/sizes/0", "integer or boolean", "a"),
    ]


def on_restx(expected):
    app = flask.Flask(__name__)
    api = flask_restx.Api(app)
    kinds = flask_restx.fields
    line = api.model("Line", {"count": kinds.Integer(required=True, min=1), "pin": kinds.Integer})
    members = {"lines": kinds.List(kinds.Nested(line)), "a.b": kinds.String(enum=["s", "l"])}
    order = api.model("Order", members)
    post = api.expect(expected(order), validate=True)(lambda self: {})
    api.add_resource(type("Run", (flask_restx.Resource,), {"post": post}), "/x")
    return app


def test_a_restx_model():
    body = {"lines": [{"count": 0}, {"pin": SECRET}, "a"], "a.b": "m"}
    assert sorted(brief(violations(on_restx(lambda order: order), json=body))) == [
        ("/a.b", "one of: s, l", "m"),
        ("/lines/0/count", "integer (see message)", 0),
        ("/lines/1/count", "integer", None),
        ("/lines/1/pin", "integer", "[redacted]"),
        ("/lines/2", "object", "a"),
    ]
    whole = violations(on_restx(lambda order: order), json=[{"password": SECRET}])
    assert brief(whole) == [("", "object", "array")]


@pytest.mark.parametrize(
    ("body", "field"), [([{}, {"lines": 1}], "/1/lines"), ({"lines": 1}, "/lines")]
)
def test_a_restx_model_for_each_item(body, field):
    assert brief(violations(on_restx(lambda order: [order]), json=body)) == [(field, "array", 1)]


def with_parser(library, parser):
    app = flask.Flask(__name__)
    methods = dict.fromkeys(("get", "post"), lambda self: parser.parse_args())
    library.Api(app).add_resource(type("Run", (library.Resource,), methods), "/x")
    return app


@pytest.mark.parametrize(
    ("library", "parsers"), [(flask_restx, flask_restx.reqparse), (flask_restful, reqparse)]
)
def test_a_request_parser(library, parsers):
    parser = parsers.RequestParser(bundle_errors=True)
    parser.add_argument("count", type=int)
    parser.add_argument("size", choices=("s", "l"), action="append")
    parser.add_argument("x-word", type=float, location="headers")
    parser.add_argument("day", type=inputs.date, location="args", required=True)
    parser.add_argument("name", type=str, required=True)
    parser.add_argument("fine")
    request = {"json": {"count": "a"}, "headers": {"X-Word": SECRET}}
    assert located(violations(with_parser(library, parser), "/x?size=s&size=m", **request)) == [
        ("/count", "integer", "a", None),
        ("/size", "one of: s, l", "array", "query"),
        ("/x-word", "number", "[redacted]", "header"),
        ("/day", "valid value (see message)", None, "query"),
        ("/name", "string", None, None),
    ]
    listed = violations(with_parser(library, parser), method="GET", json={})
    assert located(listed)[-1] == ("/name", "string", None, "query")


@pytest.mark.parametrize("library", [flask_restx, flask_restful])
def test_a_request_parser_gives_its_pattern(library):
    parser = library.reqparse.RequestParser()
    parser.add_argument("zip", type=library.inputs.regex(r"^\d{5}$"), help="Bad code")
    listed = violations(with_parser(library, parser), json={"zip": "a"})
    assert brief(listed) == [("/zip", r"string matching ^\d{5}$", "a")]


def test_a_restx_model_gives_its_pattern():
    model = flask_restx.Model("Address", {"zip": flask_restx.fields.String(pattern=r"^\d{5}$")})
    listed = violations(on_restx(lambda _: model), json={"zip": "a"})
    assert brief(listed) == [("/zip", r"string matching ^\d{5}$", "a")]


def test_an_abort_by_the_application_is_not_bad_input():
    app = flask.Flask(__name__)
    app.post("/x")(lambda: flask_restful.abort(400, message={"a": "b"}))
    assert "violations" not in answer(app).text


def test_without_the_schema_no_value_or_text_is_sent(monkeypatch, caplog):
    monkeypatch.setattr(module, "frames_of", lambda exc: [])  # as if a method were renamed
    warn_of_changed_internals.cache_clear()
    with caplog.at_level(logging.WARNING):
        response = answer(on_apiflask(Line, "json"), json={"word": SECRET})
    assert response.json == {
        "error": {"code": "VALIDATION_ERROR", "message": "Request validation failed"}
    }
    assert "APIFlask is not as skill_errors expects" in caplog.text


def test_a_member_that_fails_by_its_key_and_its_value_gives_both():
    field = fields.Dict(fields.String(validate=validate.Length(max=1)), fields.Integer())
    assert brief(violations(on_webargs({"x": field}, "json"), json={"x": {"ab": "c"}})) == [
        ("/x/ab", "length of at most 1", "ab"),
        ("/x/ab", "integer", "c"),
    ]


def test_a_member_may_be_called_value():
    inner = fields.Nested(Schema.from_dict({"value": fields.Integer()}))
    listed = violations(on_webargs({"x": inner}, "json"), json={"x": {"value": "a"}})
    assert brief(listed) == [("/x/value", "integer", "a")]


def test_a_parameter_that_the_schema_does_not_know_is_described():
    listed = violations(on_webargs({}, "query", unknown="raise"), "/x?a=b")
    assert located(listed) == [("/a", "no such field", "string of 1 character", "query")]
    assert listed[0]["message"] == "Unknown field."


def test_a_restx_field_may_be_a_class_or_compute_its_choices():
    kinds = flask_restx.fields
    members = {"n": kinds.Integer, "size": kinds.String(enum=lambda: ["s", "l"])}
    model = flask_restx.Model("Sized", members)
    app = flask.Flask(__name__)
    app.post("/x")(lambda: model.validate(flask.request.json))
    assert sorted(brief(violations(app, json={"n": "a", "size": "m"}))) == [
        ("/n", "integer", "a"),
        ("/size", "one of: s, l", "m"),
    ]


@pytest.mark.parametrize(
    ("location", "sent", "actual"),
    [
        ("values", {"data": {"n": "a"}}, "a"),
        ("get_json", {"json": {"n": "a"}}, "a"),
        ("cookies", {"headers": {"Cookie": "n=a"}}, "[redacted]"),
    ],
)
def test_each_place_that_a_request_parser_reads(location, sent, actual):
    parser = reqparse.RequestParser()
    parser.add_argument("n", type=int, location=location)
    assert brief(violations(with_parser(flask_restful, parser), **sent)) == [
        ("/n", "integer", actual)
    ]


def test_a_request_parsers_message_keeps_plain_values_and_loses_the_headers():
    def refuse(value):
        raise ValueError(f"{value} is not for {flask.request.headers['X-Tenant']}")

    parser = reqparse.RequestParser(bundle_errors=True)
    parser.add_argument("n", type=refuse, location="args")
    parser.add_argument("X-Tenant", location="headers")
    parser.add_argument("name", location="args", required=True)
    listed = violations(
        with_parser(flask_restful, parser), "/x?n=plain", headers={"X-Tenant": "acme"}
    )
    assert [v["message"] for v in listed] == [
        "plain is not for [redacted]",
        "Required field is missing",
    ]


def test_faulty_keys_past_the_limit_are_each_counted():
    key = fields.String(validate=[validate.Length(max=0), quote])
    body = {"x": {f"k{n}": 1 for n in range(501)}}
    response = answer(on_webargs({"x": fields.Dict(key)}, "json"), json=body)
    assert response.json["error"]["details"]["total"] == 1002


def test_a_key_inside_a_password_is_redacted():
    field = fields.Dict(fields.Integer(), metadata={"format": "password"})
    listed = violations(on_webargs({"x": field}, "json"), json={"x": {"a": 1}})
    assert listed[0]["actual"] == "[redacted]"


def test_a_request_parser_names_an_argument_beside_a_body_that_is_not_json():
    parser = reqparse.RequestParser()
    parser.add_argument("n", type=int, location="args")
    parser.add_argument("other", location="json")
    listed = violations(
        with_parser(flask_restful, parser), "/x?n=a", data="{", content_type="application/json"
    )
    assert located(listed) == [("/n", "integer", "a", "query")]


def test_a_restx_model_that_is_a_json_schema():
    model = flask_restx.SchemaModel("Sized", {"properties": {"n": {"type": "integer"}}})
    app = flask.Flask(__name__)
    app.post("/x")(lambda: model.validate(flask.request.json))
    assert brief(violations(app, json={"n": "a"})) == [("/n", "integer", "a")]


REFUSAL = {"message": "Not this", "code": 400}


@pytest.mark.parametrize("texts", [REFUSAL, {"title": "Not", "detail": "this"}])
@pytest.mark.parametrize(
    ("body", "actual", "message"),
    [
        ({}, None, "Required field is missing"),
        ({"city": None}, None, "Not this"),
        ({"city": 5}, 5, "Not this"),
        ({"city": {"message": 1}}, "object", "Not this"),
    ],
)
def test_an_error_message_that_is_a_dict_is_one_violation(texts, body, actual, message):
    messages = {"required": dict.fromkeys(texts, "Needed"), "null": texts, "invalid": texts}
    city = fields.String(required=True, error_messages=messages)
    assert violations(on_webargs({"city": city}, "json"), json=body) == [
        {"field": "/city", "expected": "string", "actual": actual, "message": message}
    ]


def test_an_unknown_member_is_described_whatever_its_message():
    class Login(Schema):
        error_messages = {"unknown": REFUSAL}

    (only,) = violations(on_webargs(Login(), "json"), json={"pasword": "hunter2!"})
    assert (only["field"], only["actual"]) == ("/pasword", "string of 8 characters")


def test_a_field_may_be_named_message():
    listed = violations(on_webargs({"message": fields.String()}, "json"), json={"message": 1})
    assert brief(listed) == [("/message", "string", 1)]
