"""Flask and the generic WSGI middleware."""

import json
from functools import partial

import flask_problem_details as peer
from flask import Flask, Response, jsonify

import skill_errors.flask
import skill_errors.wsgi
import work
from harness import Target, request_race, wsgi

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
        "ours": _flask(skill_errors.flask.SkillErrors, work.deny),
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
        "bare": _raw(id),
        "ours": skill_errors.wsgi.SkillErrorMiddleware(_raw(work.deny)),
        "by hand": _raw_by_hand(_raw(work.deny_by_hand)),
    }
    yield _race("WSGI: success", apps, None, ("/ok", 200))
    yield _race("WSGI: raised 403", apps, ("ours", "by hand"), ("/error", 403))
