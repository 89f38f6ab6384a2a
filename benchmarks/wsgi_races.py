"""Flask, two of its extensions, and the generic WSGI middleware."""

import json
from functools import partial

import flask_problem_details as peer
import flask_restx
import flask_smorest
import marshmallow
from flask import Flask, Response, jsonify
from werkzeug.middleware.proxy_fix import ProxyFix

import skill_errors.wsgi
import work
from harness import Target, request_race, wsgi
from skill_errors.flask import SkillErrors

PEER = "flask-problem-details"

_race = partial(request_race, wsgi)


def _ready():
    return Response(work.READY, 403, content_type="application/json")


def _problem():
    problem = peer.ProblemDetails(status=403, title=work.MESSAGE, **work.details())
    raise peer.ProblemDetailsError(problem)


def _by_hand(app):
    @app.errorhandler(work.HandError)
    def handle(exc):
        return jsonify(exc.envelope()), exc.status, work.NO_STORE


def _flask(setup, fail):
    app = Flask(__name__)
    app.add_url_rule("/ok", "ok", lambda: {"ok": True})
    app.add_url_rule("/error", "error", fail)
    app.add_url_rule("/crash", "crash", work.crash)
    setup(app)
    return app


def _with_own_pages(app, paths=None):
    app.register_error_handler(404, lambda exc: ("No such page", 404))
    if paths:
        SkillErrors(app, paths=paths)


def _behind_proxy(setup):
    app = _flask(setup, _ready)
    app.wsgi_app = ProxyFix(app.wsgi_app)
    return app


class _Line(marshmallow.Schema):
    sku = marshmallow.fields.String(required=True)
    quantity = marshmallow.fields.Integer(required=True)


class _Order(marshmallow.Schema):
    customer = marshmallow.fields.String(required=True)
    lines = marshmallow.fields.List(marshmallow.fields.Nested(_Line), required=True)


def _smorest(setup, fail):
    app, blueprint = Flask(__name__), flask_smorest.Blueprint("skills", __name__)
    app.config.update(API_TITLE="Skills", API_VERSION="1", OPENAPI_VERSION="3.1.0")
    blueprint.get("/error")(fail)

    @blueprint.post("/order")
    @blueprint.arguments(_Order)
    def order(body):
        return {"ok": True}

    flask_smorest.Api(app).register_blueprint(blueprint)
    setup(app)
    return app


def _restx(setup, fail):
    app, fields = Flask(__name__), flask_restx.fields
    api = flask_restx.Api(app, validate=True)
    line = api.model("Line", {"sku": fields.String(), "quantity": fields.Integer()})
    order = {"customer": fields.String(), "lines": fields.List(fields.Nested(line))}

    @api.route("/error", "/order")
    class Order(flask_restx.Resource):
        def get(self):
            fail()

        @api.expect(api.model("Order", order))
        def post(self):
            return {"ok": True}

    setup(app)
    return app


def _bad_order(count):
    lines = [{"sku": f"A-{n}", "quantity": f"about {n}"} for n in range(count)]
    return json.dumps({"customer": "c-1", "lines": lines}).encode()


def _events(count):
    for n in range(count):
        yield b"data: %b\n\n" % json.dumps({"index": n, "text": "word"}).encode()


def _streaming(setup, count):
    app = Flask(__name__)
    app.get("/stream")(lambda: Response(_events(count), mimetype="text/event-stream"))
    setup(app)
    return app


def _raw_streaming(count):
    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", "text/event-stream")])
        return _events(count)

    return app


def _raw(fail):
    def app(environ, start_response):
        if environ["PATH_INFO"] == "/error":
            fail()
        start_response("200 OK", [("Content-Type", "application/json")])
        return [work.OK]

    return app


def _raw_by_hand(app):
    def call(environ, start_response):
        try:
            return app(environ, start_response)
        except work.HandError as exc:
            body = json.dumps(exc.envelope()).encode()
            headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
            start_response(f"{exc.status} Error", [*headers, *work.NO_STORE.items()])
            return [body]

    return call


def races():
    apps = {
        "bare": _flask(id, _ready),
        "ours": _flask(SkillErrors, work.deny),
        "by hand": _flask(_by_hand, work.deny_by_hand),
        PEER: _flask(peer.configure_app, _problem),
    }
    yield _race("Flask: success", apps, None, ("/ok", 200), Target("bare", 1.05))
    yield _race(
        "Flask: raised 403", apps, None, ("/error", 403), Target("by hand", 1), Target(PEER, 1)
    )
    yield _race("Flask: unknown route", apps, ("bare", "ours", PEER), ("/none", 404))
    yield _race("Flask: crash", apps, ("bare", "ours"), ("/crash", 500))
    apps = {
        "bare": _flask(_with_own_pages, _ready),
        "ours": _flask(partial(_with_own_pages, paths=["/skills"]), _ready),
    }
    for where, url in (("outside", "/none"), ("under", "/skills/none")):
        yield _race(f"Flask: the site's 404 handler, {where} `paths`", apps, None, (url, 404))
    apps = {"bare": _behind_proxy(id), "ours": _behind_proxy(SkillErrors)}
    yield _race("Flask: success behind middleware", apps, None, ("/ok", 200), Target("bare", 1.05))

    for name, build, abort in [
        (
            "flask-smorest",
            _smorest,
            lambda: flask_smorest.abort(403, message=work.MESSAGE, errors=work.details()),
        ),
        ("flask-restx", _restx, lambda: flask_restx.abort(403, work.MESSAGE, **work.details())),
    ]:
        apps = {"its own": build(id, abort), "ours": build(SkillErrors, work.deny)}
        yield _race(f"{name}: raised 403", apps, None, ("/error", 403), Target("its own", 1))
        for count in (3, 100, 1000):
            request = ("/order", (400, 422), _bad_order(count))
            yield _race(f"{name}: {count} violations", apps, None, request, Target("its own", 1))

    for count in (1000, 10_000):
        name, request = f"successful stream of {count} events", ("/stream", 200)
        apps = {"bare": _streaming(id, count), "ours": _streaming(SkillErrors, count)}
        yield _race(f"Flask: {name}", apps, None, request, Target("bare", 1.1))
        bare = _raw_streaming(count)
        apps = {"bare": bare, "ours": skill_errors.wsgi.SkillErrorMiddleware(bare)}
        yield _race(f"WSGI: {name}", apps, None, request, Target("bare", 1.1))

    apps = {
        "bare": _raw(id),
        "ours": skill_errors.wsgi.SkillErrorMiddleware(_raw(work.deny)),
        "by hand": _raw_by_hand(_raw(work.deny_by_hand)),
    }
    yield _race("WSGI: success", apps, None, ("/ok", 200))
    yield _race("WSGI: raised 403", apps, ("ours", "by hand"), ("/error", 403))
