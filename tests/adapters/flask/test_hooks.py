import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import flask
import flask_cors
import pytest
from flask import Flask, abort
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import Conflict, HTTPException, Unauthorized
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.test import Client

from common import raises
from skill_errors import AuthRequiredError, PermissionDeniedError, SkillValidationError
from skill_errors._adapters.flask.hooks import before_first_request
from skill_errors._core.log import warn_of_changed_internals
from skill_errors.flask import SkillErrors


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


def test_own_responses_and_redirects_pass():
    mine = flask.Response("mine", 400)
    for view in (lambda: abort(mine), raises(Conflict(response=mine)), lambda: mine):
        assert make(view).test_client().get("/").text == "mine"
    app = make(print)
    app.add_url_rule("/folder/", "folder", print)
    assert app.test_client().get("/folder").status_code == 308


@pytest.mark.parametrize("propagate", [False, True])
@pytest.mark.parametrize("setting", ["DEBUG", "TRAP_HTTP_EXCEPTIONS", "TRAP_BAD_REQUEST_ERRORS"])
@pytest.mark.parametrize("url", ["/typo", "/nowhere", "/crash", "/folder"])
def test_outside_paths_flask_traps_what_it_would_without_us(url, setting, propagate):
    def outcome(install):
        app = Flask(__name__)
        app.config.update({setting: True, "PROPAGATE_EXCEPTIONS": propagate})
        app.add_url_rule("/typo", "typo", lambda: flask.request.form["typo"])
        app.add_url_rule("/crash", "crash", raises(KeyError()))
        app.add_url_rule("/folder/", "folder", print)
        install(app, paths=["/skills"])
        try:
            return app.test_client().get(url).text
        except Exception as exc:
            return type(exc)

    assert outcome(SkillErrors) == outcome(lambda app, paths: None)


def test_under_paths_a_trapped_error_is_still_an_envelope():
    assert error(make(raises(Conflict()), TRAP_HTTP_EXCEPTIONS=True))["code"] == "CONFLICT"


def test_a_subclasss_description_is_the_applications_text():
    class Unpaid(HTTPException):
        code, description = 402, "Pay first"

    assert error(make(raises(Unpaid()))) == {"code": "PAYMENT_REQUIRED", "message": "Pay first"}


def test_debug_keeps_the_debugger_for_crashes_alone():
    with pytest.raises(KeyError):
        make(raises(KeyError()), DEBUG=True).test_client().get("/")
    assert error(make(raises(AuthRequiredError()), DEBUG=True))["code"] == "AUTH_REQUIRED"
    missing_key = error(make(lambda: flask.request.args["x"], DEBUG=True))
    assert missing_key["message"] == "Request validation failed"


@pytest.mark.parametrize(
    ("method", "part", "members"),
    [
        ("POST", "form", {}),
        ("POST", "values", {}),
        ("POST", "files", {"expected": "file"}),
        ("POST", "args", {"in": "query"}),
        ("GET", "values", {"in": "query"}),
        ("GET", "cookies", {"in": "cookie"}),
    ],
)
def test_a_missing_key_of_the_request_is_a_violation(method, part, members):
    app = make(print)
    app.add_url_rule("/x", "x", lambda: getattr(flask.request, part)["post/code"], methods=[method])
    response = app.test_client().open("/x", method=method, data={"password": "hunter2"})
    violation = {"field": "/post~1code", "expected": "string", "actual": None}
    violation |= {"message": "Required field is missing", **members}
    assert (response.status_code, response.json["error"]["details"]) == (
        400,
        {"violations": [violation]},
    )


def test_a_missing_key_of_another_mapping_is_not_named():
    assert error(make(lambda: MultiDict()["internal"])) == SkillValidationError().to_dict()["error"]


@pytest.mark.parametrize("paths", [None, ["/folder"]])
def test_under_paths_a_trapped_redirect_is_sent(paths):
    app = Flask(__name__)
    app.config["TRAP_HTTP_EXCEPTIONS"] = True
    app.add_url_rule("/folder/", "folder", print)
    if paths:
        app.register_error_handler(Exception, lambda exc: ("mine", 500))
    SkillErrors(app, paths=paths)
    response = app.test_client().get("/folder")
    assert (response.status_code, response.location) == (308, "http://localhost/folder/")


@pytest.mark.parametrize("testing", [False, True])
@pytest.mark.parametrize("exc", [AuthRequiredError(), Unauthorized()])
@pytest.mark.parametrize("hook", ["before_request", "after_request"])
def test_an_error_in_a_hook_is_not_a_crash(hook, exc, testing, caplog):
    app, torn_down = make(lambda: "ok", TESTING=testing), []
    getattr(app, hook)(raises(exc))
    app.teardown_request(torn_down.append)
    assert (error(app)["code"], torn_down, caplog.records) == ("AUTH_REQUIRED", [None], [])


def test_a_crash_in_after_request_is_a_crash():
    app = make(lambda: "ok")
    app.after_request(raises(KeyError()))
    assert error(app)["code"] == "INTERNAL_ERROR"


def test_an_error_handler_may_raise_an_error_and_after_request_sees_its_envelope(caplog):
    app = make(raises(KeyError()))
    app.register_error_handler(KeyError, raises(PermissionDeniedError()))
    app.after_request(lambda response: response.headers.add("X-Seen", "1") or response)
    response = app.test_client().get("/")
    assert (response.status_code, response.headers["X-Seen"], caplog.records) == (403, "1", [])


def test_a_crash_has_cors_headers():
    app = make(raises(KeyError()))
    flask_cors.CORS(app)
    response = app.test_client().get("/", headers={"Origin": "https://agent.example"})
    assert (response.status_code, "Access-Control-Allow-Origin" in response.headers) == (500, True)


@pytest.mark.parametrize(
    ("exc", "code"), [(AuthRequiredError(), "AUTH_REQUIRED"), (KeyError(), "INTERNAL_ERROR")]
)
@pytest.mark.parametrize("ours_first", [False, True])
def test_wsgi_middleware_may_raise(exc, code, ours_first):
    app, seen = Flask(__name__), []
    steps = [
        lambda: SkillErrors(app, on_error=lambda _, exc, request: seen.append((exc, request.path))),
        lambda: setattr(app, "wsgi_app", raises(exc)),
    ]
    for step in steps if ours_first else reversed(steps):
        step()
    assert (error(app, "/x")["code"], seen) == (code, [(exc, "/x")])


@pytest.mark.parametrize("setting", ["DEBUG", "TESTING", "PROPAGATE_EXCEPTIONS"])
def test_a_middlewares_crash_is_raised_where_flask_would_raise_a_views(setting):
    app = make(print, **{setting: True})
    app.wsgi_app = raises(KeyError())
    with pytest.raises(KeyError):
        error(app)


def test_propagate_exceptions_may_be_switched_off_for_middleware_too():
    app = make(print, TESTING=True, PROPAGATE_EXCEPTIONS=False)
    app.wsgi_app = raises(KeyError())
    assert error(app)["code"] == "INTERNAL_ERROR"


def test_middleware_can_still_be_configured_through_the_app():
    app = make(lambda: "ok")
    app.wsgi_app = DispatcherMiddleware(app.wsgi_app)
    assert app.test_client().get("/").text == "ok"
    app.wsgi_app.mounts["/other"] = flask.Response("other")
    assert app.test_client().get("/other").text == "other"


def test_a_server_may_be_given_wsgi_app():
    app = make(raises(KeyError()))
    assert Client(app.wsgi_app).get("/").json["error"]["code"] == "INTERNAL_ERROR"


def test_first_requests_that_arrive_together_wait_for_one_set_up():
    app, runs, together = Flask(__name__), [], threading.Barrier(4)

    def set_up():
        time.sleep(0.05)
        runs.append(True)

    def runs_before_the_response(_):
        together.wait()
        app.test_client().get("/")
        return len(runs)

    before_first_request(app, set_up)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(runs_before_the_response, range(4))) == [1] * 4


def test_the_application_keeps_its_own_class_and_methods():
    class Mine(Flask):
        def __call__(self, environ, start_response):
            return super().__call__(environ | {"PATH_INFO": "/"}, start_response)

    app = Mine(__name__)
    app.add_url_rule("/", "view", raises(PermissionDeniedError()))
    SkillErrors(app)
    assert [error(app, "/x")["code"] for _ in range(2)] == ["PERMISSION_DENIED"] * 2
    assert (isinstance(app, Mine), repr(app).startswith("<Mine ")) == (True, True)


@pytest.mark.parametrize(
    ("exc", "status", "is_mine"),
    [
        (PermissionDeniedError(), 403, False),
        (Conflict(), 409, False),
        (KeyError(), 500, True),
        (AuthRequiredError(), 500, True),
    ],
)
def test_a_blueprints_catch_all_is_like_the_applications(exc, status, is_mine):
    app, blueprint = make(print), flask.Blueprint("skills", __name__)
    blueprint.add_url_rule("/skill", "skill", raises(exc))
    for cls in (Exception, AuthRequiredError):
        blueprint.register_error_handler(cls, lambda exc: ("mine", 500))
    app.register_blueprint(blueprint)
    response = app.test_client().get("/skill")
    assert (response.status_code, response.text == "mine") == (status, is_mine)


@pytest.mark.parametrize("in_blueprint", [False, True])
def test_outside_paths_an_async_catch_all_keeps_the_frameworks_errors(in_blueprint):
    async def catch_all(exc):
        return "mine"

    app, blueprint = Flask(__name__), flask.Blueprint("pages", __name__)
    blueprint.add_url_rule("/", "view", raises(Conflict()))
    (blueprint if in_blueprint else app).register_error_handler(Exception, catch_all)
    app.register_blueprint(blueprint)
    SkillErrors(app, paths=["/skills"])
    assert app.test_client().get("/").text == "mine"


@pytest.mark.parametrize(
    ("mapped", "handled", "is_mine"),
    [
        (KeyError, LookupError, False),
        (KeyError, KeyError, True),
        (Conflict, HTTPException, False),
        (Conflict, Conflict, True),
    ],
)
def test_the_more_specific_of_a_mapping_and_a_handler_wins(mapped, handled, is_mine):
    app = Flask(__name__)
    app.add_url_rule("/", "view", raises(mapped()))
    app.register_error_handler(handled, lambda exc: "mine")
    SkillErrors(app, exceptions={mapped: PermissionDeniedError})
    assert app.test_client().get("/").status_code == (200 if is_mine else 403)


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


def test_a_bad_option_is_refused_before_there_is_an_application():
    with pytest.raises(TypeError, match="unknown option"):
        SkillErrors(pathz=[])


def test_a_dotted_path_is_not_imported_until_there_is_an_application():
    errors = SkillErrors(exceptions={"shop.models.OutOfStock": PermissionDeniedError})
    with pytest.raises(ValueError, match="cannot import"):
        errors.init_app(Flask(__name__))


def test_response_names_an_application_that_was_not_set_up():
    with Flask(__name__).test_request_context(), pytest.raises(RuntimeError, match="not set up"):
        SkillErrors().response(Conflict())


def test_if_the_json_parser_is_renamed_a_bad_body_is_a_bare_400():
    class Renamed(flask.Request):
        def get_json(self):
            try:
                return self.json_module.loads(self.data)
            except ValueError as exc:
                return self.on_json_loading_failed(exc)

    app = make(lambda: flask.request.get_json())
    app.request_class = Renamed
    assert app.test_client().get("/", data="{").json["error"] == {
        "code": "VALIDATION_ERROR",
        "message": "Request validation failed",
    }


def test_if_flask_keeps_its_handlers_elsewhere_only_raised_errors_are_envelopes(caplog):
    warn_of_changed_internals.cache_clear()
    app = make(raises(PermissionDeniedError()))
    del app.error_handler_spec
    app._find_error_handler = lambda *_: None
    assert error(app)["code"] == "PERMISSION_DENIED"
    assert app.test_client().get("/x").mimetype == "text/html"
    assert caplog.text.count("keep their pages") == 1


def test_a_middlewares_crash_is_logged_with_its_traceback(caplog):
    app, exc = make(print), KeyError()
    app.wsgi_app = raises(exc)
    error(app)
    with_traceback = [record for record in caplog.records if record.exc_info]
    assert [(record.levelname, record.exc_info[1]) for record in with_traceback] == [("ERROR", exc)]


def test_outside_paths_the_applications_catch_all_is_given_the_exception():
    app = Flask(__name__)
    app.register_error_handler(Exception, lambda exc: exc.name)
    SkillErrors(app, paths=["/skills"])
    assert app.test_client().get("/x").text == "Not Found"


def test_a_body_that_the_applications_own_parser_refuses_is_a_bare_400():
    app = make(lambda: flask.request.get_json())
    app.json.loads = raises(ValueError("Its own reason"))
    response = app.test_client().get("/", data="{}", content_type="application/json")
    assert json.loads(response.data) == SkillValidationError().to_dict()
