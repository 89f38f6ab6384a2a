"""Refusing large inputs: one fault beside a large valid value, many faults, and a deep union."""

import json
import uuid
from random import Random
from typing import Any, Literal

import django_races  # configures Django

# isort: split
import fastapi
import flask
import flask_restx
import flask_smorest
import marshmallow
import ninja
import pydantic
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.test import override_settings
from django.urls import path
from rest_framework import serializers, views

import skill_errors.drf
import skill_errors.fastapi
import skill_errors.ninja
from core_races import DESCRIPTOR
from harness import Race, Target, asgi, calls, wsgi
from skill_errors import SkillError, render, validate, validate_descriptor, validate_inputs
from skill_errors.flask import SkillErrors

BAD = (400, 422)
PEER = django_races.PEER


def _ids(count):
    random = Random(0)
    return [str(uuid.UUID(int=random.getrandbits(128))) for _ in range(count)]


def _long_texts():
    for size in (500, 5000):
        yield f"{size} KB of text", {"text": "Say it in plain words, as a rule. " * size * 30}


def _large_values():
    yield from _long_texts()
    for count in (5000, 50_000):
        yield f"{count} ids", {"ids": _ids(count)}


def _long_lists():
    for count in (50_000, 500_000):
        ids = _ids(count)
        yield f"{count} ids", {"ids": ids}
        yield f"{count} URLs", {"ids": [f"https://example.com/?id={id_}" for id_ in ids]}
        yield f"{count} tokens", {"access_tokens": ids}
        yield f"{count} rows with a token", {"extra": [{"token": id_} for id_ in ids]}


def _other_values():
    ids = _ids(50_000)
    yield "a 5 MB image", {"text": "data:image/png;base64," + "iVBORw0KGgo+AA/h" * 312_500 + "=="}
    yield "50000 numbers", {"extra": list(range(10**15, 10**15 + 50_000))}
    yield "50000 rows", {"extra": [{"id": id_, "count": 1} for id_ in ids]}
    yield "50000 keys", {"extra": dict.fromkeys(ids, 1)}
    yield "50000 addresses", {"ids": [f"{id_[:8]}@example.com" for id_ in ids]}


def _check(error_class):
    def check(language):
        raise error_class(f"We cannot translate into {language} yet")

    return check


class Job(pydantic.BaseModel):
    language: str
    text: str = ""
    ids: list[str] = []
    access_tokens: list[str] = []
    extra: Any = None

    check = pydantic.field_validator("language")(_check(ValueError))


class JobSerializer(serializers.Serializer):
    language = serializers.CharField(validators=[_check(serializers.ValidationError)])
    text = serializers.CharField(required=False)
    ids = serializers.ListField(child=serializers.CharField(), required=False)


class Line(serializers.Serializer):
    quantity = serializers.IntegerField()
    unit = serializers.ChoiceField(["box", "crate"])


class JobSchema(marshmallow.Schema):
    language = marshmallow.fields.String(validate=_check(marshmallow.ValidationError))
    text = marshmallow.fields.String()
    ids = marshmallow.fields.List(marshmallow.fields.String())


def _fastapi(name, body):
    app = fastapi.FastAPI()

    @app.post("/job")
    async def run(job: Job):
        pass

    if name == "ours":
        skill_errors.fastapi.install(app)
    return asgi(app, "/job", BAD, body)


def _django(name, pattern, body):
    class Urls:
        urlpatterns = [pattern]

    with override_settings(MIDDLEWARE=django_races.MIDDLEWARE.get(name, [])):
        repeat = wsgi(WSGIHandler(), "/job", BAD, body)

    def with_its_urls(count):
        settings.ROOT_URLCONF, settings.DATA_UPLOAD_MAX_MEMORY_SIZE = Urls, None
        repeat(count)

    return with_its_urls


def _ninja(name, body):
    api = ninja.NinjaAPI(urls_namespace=str(uuid.uuid4()))

    @api.post("/job")
    def run(request, job: Job):
        pass

    if name == "ours":
        skill_errors.ninja.install(api)
    return _django(name, path("", api.urls), body)


def _drf(name, body, serializer=JobSerializer, **options):
    handlers = {"ours": skill_errors.drf.exception_handler, PEER: django_races.standardized}

    class View(views.APIView):
        def get_exception_handler(self):
            return handlers.get(name, views.exception_handler)

        def post(self, request):
            serializer(data=request.data, **options).is_valid(raise_exception=True)

    return _django(name, path("job", View.as_view()), body)


def _flask(name, app, body):
    if name == "ours":
        SkillErrors(app)
    return wsgi(app, "/job", BAD, body)


def _smorest(name, body):
    app, blueprint = flask.Flask(__name__), flask_smorest.Blueprint("jobs", __name__)
    app.config.update(API_TITLE="Jobs", API_VERSION="1", OPENAPI_VERSION="3.1.0")
    blueprint.post("/job")(blueprint.arguments(JobSchema)(lambda job: {}))
    flask_smorest.Api(app).register_blueprint(blueprint)
    return _flask(name, app, body)


def _restx(name, body):
    app, text = flask.Flask(__name__), flask_restx.fields.String
    api = flask_restx.Api(app, validate=True)
    job = {"language": text(enum=["de"]), "text": text(), "ids": flask_restx.fields.List(text)}

    @api.route("/job")
    class Run(flask_restx.Resource):
        @api.expect(api.model("Job", job))
        def post(self):
            pass

    return _flask(name, app, body)


def _beside(framework, contender, values, *targets):
    for what, value in values:
        body = json.dumps({"language": "Klingon", **value}).encode()
        contenders = {name: contender(name, body) for name in ("bare", "ours")}
        name = f"{framework}: one fault beside {what}"
        yield Race(name, contenders, targets, weigh=framework == "FastAPI")


class Leaf(pydantic.BaseModel):
    field: str
    value: int


class And(pydantic.BaseModel):
    op: Literal["and"]
    args: "list[And | Or | Leaf]"


class Or(pydantic.BaseModel):
    args: "list[And | Or | Leaf]"
    op: Literal["or"]


class Left(pydantic.BaseModel):
    next: "Left | Right"


class Right(pydantic.BaseModel):
    next: "Left | Right"


def _union(name, model, text):
    adapter = pydantic.TypeAdapter(model)

    def plain():
        try:
            adapter.validate_json(text)
        except pydantic.ValidationError as error:
            error.errors(include_url=False)

    def ours():
        try:
            validate(adapter, text)
        except SkillError as error:
            render(error)

    return Race(name, {"pydantic": calls(plain), "ours": calls(ours)}, (Target("pydantic", 2),))


def _hostile(name, check, *arguments):
    """Time a refusal that must take well under a second. There is no peer to compare it with."""

    def ours():
        try:
            check(*arguments)
        except SkillError as error:
            render(error)

    return Race(f"{check.__name__}: {name}", {"ours": calls(ours)})


def _skill(parameters):
    inputs = [{"description": "", "required": False} | parameter for parameter in parameters]
    return validate_descriptor(json.loads(DESCRIPTOR.read_bytes()) | {"inputs": inputs})


def _hostile_inputs():
    skill = _skill({"name": f"option_{n}", "type": "boolean"} for n in range(2000))
    unknown = {f"opton_{n}": True for n in range(20_000)}
    yield _hostile("20000 unknown names against 2000 parameters", validate_inputs, skill, unknown)
    name, deep = "a union 40 deep, without tags", json.loads('{"next":' * 40 + "1" + "}" * 40)
    skill = _skill([{"name": "tree", "type": "object", "schema": Left.model_json_schema()}])
    yield _hostile(name, validate_inputs, skill, {"tree": deep})
    yield _hostile(name, validate, Left, deep)


def races():
    for framework, contender in [
        ("Ninja", _ninja),
        ("DRF", _drf),
        ("flask-smorest", _smorest),
        ("flask-restx", _restx),
    ]:
        yield from _beside(framework, contender, _large_values(), Target("bare", 2))
    yield from _beside("FastAPI", _fastapi, _long_texts(), Target("bare", 2))
    yield from _beside("FastAPI", _fastapi, _long_lists(), Target("bare", 2))
    yield from _beside("FastAPI", _fastapi, _other_values())
    for count, limit in ((4, 1.15), (50, 1), (500, 1), (5000, 1)):
        lines = [{"quantity": f"{n} boxes", "unit": f"bag-{n}"} for n in range(count // 2)]
        body = json.dumps(lines).encode()
        contenders = {name: _drf(name, body, Line, many=True) for name in ("ours", PEER)}
        yield Race(f"DRF: {count} wrong integers and choices", contenders, (Target(PEER, limit),))
    for depth in (9, 12):  # one level more, and the errors are too many to fetch
        text = '{"op":"and","args":[' * depth + '{"field":"a","value":"x"}' + "]}" * depth
        yield _union(f"validate: a wrong leaf in a union {depth} deep", And | Or | Leaf, text)
        text = '{"next":' * depth + "1" + "}" * depth
        yield _union(f"validate: a wrong leaf in a union {depth} deep, without tags", Left, text)
    yield from _hostile_inputs()
