import flask
import flask_cors
import pytest
from flask import Flask, abort
from werkzeug.exceptions import Conflict, HTTPException

from skill_errors import AuthRequiredError, PermissionDeniedError
from skill_errors.flask import SkillErrors
from support import raises


def make(view, **config):
    app = Flask(__name__)
    app.config.update(config)
    app.add_url_rule("/", "view", view)
    SkillErrors().init_app(app)
    return app


def error(app, url="/"):
    return app.test_client().get(url).json["error"]


@pytest.mark.parametrize(
    ("exc", "reports"), [(KeyError(), 1), (PermissionDeniedError(), 0), (Conflict(), 0)]
)
def test_only_a_crash_is_signalled_logged_and_seen_by_teardown(exc, reports, caplog):
    app, signalled, torn_down = make(raises(exc)), [], []
    app.teardown_request(torn_down.append)
    with flask.got_request_exception.connected_to(lambda _, exception: signalled.append(exception)):
        assert error(app)
    assert (signalled, torn_down) == ([exc] * reports, [exc if reports else None])
    assert sum(bool(record.exc_info) for record in caplog.records) == reports


def test_abort_keeps_its_headers():
    response = make(lambda: abort(429, retry_after=5)).test_client().get("/")
    assert response.headers["Retry-After"] == "5"
    assert response.json["error"]["retry"] == {"suggested_delay_ms": 5000, "max_attempts": 3}
    assert make(lambda: abort(405, ["PUT"])).test_client().get("/").headers["Allow"] == "PUT"


@pytest.mark.parametrize("trap", [False, True])
def test_own_responses_and_redirects_pass(trap):
    mine = flask.Response("mine", 400)
    for view in (lambda: abort(mine), raises(Conflict(response=mine)), lambda: mine):
        assert make(view, TRAP_HTTP_EXCEPTIONS=trap).test_client().get("/").text == "mine"
    app = make(print, TRAP_HTTP_EXCEPTIONS=trap)
    app.add_url_rule("/folder/", "folder", print)
    assert app.test_client().get("/folder").status_code == 308


def test_a_subclasss_description_is_the_applications_text():
    class Unpaid(HTTPException):
        code, description = 402, "Pay first"

    assert error(make(raises(Unpaid()))) == {"code": "PAYMENT_REQUIRED", "message": "Pay first"}


def test_debug_keeps_the_debugger_for_crashes_alone():
    with pytest.raises(KeyError):
        make(raises(KeyError()), DEBUG=True).test_client().get("/")
    assert error(make(raises(AuthRequiredError()), DEBUG=True))["code"] == "AUTH_REQUIRED"
    assert (
        error(make(lambda: flask.request.args["x"], DEBUG=True))["message"]
        == "Request validation failed"
    )


@pytest.mark.parametrize("hook", ["before_request", "after_request"])
def test_hooks_may_raise(hook):
    app = make(lambda: "ok")
    getattr(app, hook)(raises(AuthRequiredError()))
    assert error(app)["code"] == "AUTH_REQUIRED"


def test_a_crash_has_cors_headers():
    app = make(raises(KeyError()))
    flask_cors.CORS(app)
    response = app.test_client().get("/", headers={"Origin": "https://agent.example"})
    assert (response.status_code, "Access-Control-Allow-Origin" in response.headers) == (500, True)


@pytest.mark.parametrize(
    ("exc", "code"), [(AuthRequiredError(), "AUTH_REQUIRED"), (KeyError(), "INTERNAL_ERROR")]
)
def test_wsgi_middleware_may_raise(exc, code):
    app = Flask(__name__)
    app.wsgi_app = raises(exc)
    SkillErrors(app)
    assert error(app)["code"] == code


@pytest.mark.parametrize("exc", [KeyError(), ExceptionGroup("", [KeyError()])])
def test_the_applications_catch_all_keeps_the_crashes(exc):
    app = make(raises(exc))
    app.register_error_handler(Exception, lambda exc: ("mine", 500))
    assert app.test_client().get("/").text == "mine"


def test_the_applications_handler_may_ask_for_the_envelope():
    app = Flask(__name__)
    errors = SkillErrors(app, paths=["/skills"])
    app.register_error_handler(404, lambda exc: errors.response(exc) or ("page", 404))
    assert app.test_client().get("/x").text == "page"
    assert error(app, "/skills/x")["code"] == "SKILL_NOT_FOUND"


def test_init_app_takes_options_and_refuses_a_second_call():
    app = Flask(__name__)
    SkillErrors().init_app(app, paths=["/skills"])
    assert app.test_client().get("/x").json is None
    with pytest.raises(RuntimeError, match="already"):
        SkillErrors(app)


def test_a_recursion_error_that_is_not_the_parsers_is_left_alone():
    assert error(make(raises(RecursionError())))["code"] == "INTERNAL_ERROR"
    app = make(raises(RecursionError()))
    app.register_error_handler(RuntimeError, lambda exc: ("mine", 500))
    assert app.test_client().get("/").text == "mine"
