"""Flask's extensions, beyond the shared table: whose handler wins, and what each one raises."""

import datetime

import apiflask
import flask
import flask_cors
import flask_jwt_extended as jwt_extended
import flask_restful
import flask_restx
import flask_smorest
import jwt
import marshmallow
import pytest
import webargs.flaskparser
from flask_restful import reqparse
from werkzeug.exceptions import Conflict, HTTPException, TooManyRequests

import flask_sites
from common import SECRET, raises
from flask_sites import EXTENSIONS, SITES
from skill_errors import AuthRequiredError, PermissionDeniedError, SkillValidationError
from skill_errors._core.log import warn_of_changed_internals
from skill_errors.flask import SkillErrors

RESOURCES = [flask_restx, flask_restful]


def make(extension, view, **options):
    """Give an application that has the extension, and the extension's own object."""
    app = flask_sites.new_app(extension)
    SkillErrors(app, **options)
    return app, EXTENSIONS[extension](app, view)


def post(app, url="/run", **keywords):
    return app.test_client().post(url, **keywords)


def code(response):
    """Give the envelope's code, or None for any other response."""
    return (response.get_json(silent=True) or {}).get("error", {}).get("code")


def whole(response):
    return response.status_code, sorted(response.headers), response.data


def mine(*_):
    return {"message": "mine"}, 418


@pytest.mark.parametrize("testing", [False, True])
@pytest.mark.parametrize(
    ("exc", "expected"), [(AuthRequiredError(), "AUTH_REQUIRED"), (Conflict(), "CONFLICT")]
)
@pytest.mark.parametrize("site", SITES)
def test_an_error_is_answered_once_and_is_not_a_crash(site, exc, expected, testing, caplog):
    seen, signalled = [], []
    app = SITES[site](raises(exc), on_error=lambda _, *given: seen.append(given))
    app.testing = testing
    with flask.got_request_exception.connected_to(lambda _, exception: signalled.append(exception)):
        assert code(post(app)) == expected
    assert [(raised, type(request)) for raised, request in seen] == [(exc, flask.Request)]
    assert (signalled, caplog.records) == ([], [])


@pytest.mark.parametrize("site", SITES)
def test_a_crash_is_reported_once_to_each_listener(site, caplog):
    crash, seen = KeyError(), []
    app = SITES[site](raises(crash), on_error=lambda _, exc, request: seen.append(exc))
    app.teardown_request(seen.append)
    with flask.got_request_exception.connected_to(lambda _, exception: seen.append(exception)):
        assert code(post(app)) == "INTERNAL_ERROR"
    assert (
        seen + [record.exc_info[1] for record in caplog.records if record.exc_info] == [crash] * 4
    )


@pytest.mark.parametrize("site", SITES)
def test_under_testing_a_crash_is_raised(site):
    app = SITES[site](raises(KeyError()))
    app.testing = True
    with pytest.raises(KeyError):
        post(app)


@pytest.mark.parametrize("url", ["/nowhere", "/run"])
@pytest.mark.parametrize("site", SITES)
def test_the_routers_errors_are_as_on_plain_flask(site, url):
    plain = flask.Flask(__name__)
    flask_sites.plain(plain, print)
    SkillErrors(plain)
    assert whole(SITES[site](print).test_client().get(url)) == whole(plain.test_client().get(url))


@pytest.mark.parametrize("exc", [Conflict(), KeyError(), jwt.DecodeError("Bad")])
@pytest.mark.parametrize("url", ["/nowhere", "/run"])
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_outside_paths_the_extension_keeps_its_format(extension, url, exc):
    bare = flask_sites.new_app(extension)
    EXTENSIONS[extension](bare, raises(exc))
    app, _ = make(extension, raises(exc), paths=["/skills"])
    assert whole(post(app, url)) == whole(post(bare, url))


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_the_applications_own_response_passes(extension):
    own = flask.Response("mine", 409)
    for view in (lambda: flask.abort(own), raises(Conflict(response=own))):
        assert post(make(extension, view)[0]).text == "mine"


@pytest.mark.parametrize(
    ("exc", "handled", "status"),
    [
        (Conflict(), 409, 418),
        (Conflict(), HTTPException, 418),
        (PermissionDeniedError(), PermissionDeniedError, 418),
        (KeyError(), 500, 418),
        (KeyError(), Exception, 418),
        (PermissionDeniedError(), Exception, 403),
        (Conflict(), Exception, 409),
    ],
)
@pytest.mark.parametrize("site", SITES)
def test_the_applications_flask_handlers_are_as_on_plain_flask(site, exc, handled, status):
    app = SITES[site](raises(exc))
    app.register_error_handler(handled, mine)
    assert post(app).status_code == status


@pytest.mark.parametrize(
    ("extension", "abort"),
    [
        ("smorest", lambda **given: flask_smorest.abort(429, private=SECRET, **given)),
        ("apiflask", lambda **given: apiflask.abort(429, **given)),
    ],
)
def test_abort_keeps_its_text_and_headers(extension, abort):
    response = post(make(extension, lambda: abort(message="Slow", headers={"Retry-After": 5}))[0])
    expected = post(make(extension, raises(TooManyRequests("Slow", retry_after=5)))[0])
    assert (whole(response), response.headers["Retry-After"]) == (whole(expected), "5")


@pytest.mark.parametrize(
    ("extension", "view", "details"),
    [
        ("smorest", lambda: flask_smorest.abort(409, message="No", errors=[1]), {"errors": [1]}),
        ("smorest", lambda: flask_smorest.abort(409, message="No", messages=[1]), {"errors": [1]}),
        ("restx", lambda: flask_restx.abort(409, "No", id=1), {"id": 1}),
        ("restful", lambda: flask_restful.abort(409, message="No", id=1), {"id": 1}),
        (
            "apiflask",
            lambda: apiflask.abort(409, "No", {"id": 1}, extra_data={"docs": "/d"}),
            {"id": 1, "docs": "/d"},
        ),
    ],
)
def test_what_the_extension_would_send_beside_the_text_is_in_details(extension, view, details):
    sent = post(make(extension, view)[0]).json["error"]
    assert sent == {"code": "CONFLICT", "message": "No", "details": details}


class Login(marshmallow.Schema):
    password = marshmallow.fields.String(validate=marshmallow.validate.Equal("", error="{input}"))


def _parse_arguments(parser):
    parser.add_argument("password", type=int, location="json")
    return parser.parse_args


def _check_model():
    model = flask_restx.Model("Login", {"password": flask_restx.fields.Integer()})
    model.validate(flask.request.json)


# Each one's own message quotes the password.
BAD_INPUT = [
    ("webargs", lambda: webargs.flaskparser.parser.parse(Login())),
    ("smorest", flask_smorest.Blueprint("any", __name__).arguments(Login)(lambda body: "ok")),
    ("apiflask", apiflask.APIBlueprint("any", __name__).input(Login)(lambda json_data: "ok")),
    ("restx", _check_model),
    ("restx", _parse_arguments(flask_restx.reqparse.RequestParser())),
    ("restful", _parse_arguments(reqparse.RequestParser())),
]


@pytest.mark.parametrize("testing", [False, True])
@pytest.mark.parametrize(("extension", "check"), BAD_INPUT)
def test_bad_input_gives_violations_and_no_secret(extension, check, testing):
    app, _ = make(extension, lambda: check())
    app.testing = testing
    response = post(app, json={"password": SECRET})
    (violation,) = response.json["error"]["details"]["violations"]
    assert (response.status_code, violation["field"]) == (400, "/password")
    assert SECRET not in response.text


@pytest.mark.parametrize(  # restx's parser ignores a body that it cannot read
    ("extension", "check"), [case for case in BAD_INPUT if case[1].__name__ != "parse_args"]
)
@pytest.mark.parametrize("body", ["{", "[" * 100_000, "1" * 5000], ids=["cut", "deep", "long"])
def test_an_unreadable_body_is_a_400(extension, check, body):
    response = post(make(extension, lambda: check())[0], data=body, content_type="application/json")
    assert response.json["error"]["details"]["violations"][0]["expected"] == "JSON document"


@pytest.mark.parametrize(("extension", "check"), BAD_INPUT)
def test_bad_input_that_we_no_longer_recognise_shows_no_value(
    extension, check, monkeypatch, caplog
):
    warn_of_changed_internals.cache_clear()
    monkeypatch.setattr("skill_errors._adapters.flask.translate.validation_error", lambda *_: None)
    response = post(make(extension, lambda: check())[0], json={"password": SECRET})
    assert response.json == SkillValidationError().to_dict()
    assert caplog.text.count("list no violations") == 1


def test_smorests_not_modified_is_not_an_error():
    app, _ = make("smorest", raises(flask_smorest.exceptions.NotModified()))
    assert whole(post(app))[::2] == (304, b"")


def test_an_apiflask_exception_below_400_is_not_an_error():
    class Moved(apiflask.HTTPError):
        status_code, headers = 302, {"Location": "/new"}

    response = post(make("apiflask", raises(Moved()))[0])
    assert (response.status_code, response.location, code(response)) == (302, "/new", None)


def test_a_smorest_subclasss_handler_wins():
    app = flask.Flask(__name__)
    app.config.update(flask_sites.SMOREST_CONFIG)
    type("Api", (flask_smorest.Api,), {"handle_http_exception": mine})(app)
    SkillErrors(app)
    assert post(app).status_code == 418


@pytest.mark.parametrize(
    ("exc", "status"),
    [(apiflask.HTTPError(409), 418), (Conflict(), 418), (PermissionDeniedError(), 403)],
)
def test_apiflasks_error_processor_wins(exc, status):
    app, _ = make("apiflask", raises(exc))
    app.error_processor(mine)
    assert post(app).status_code == status


@pytest.mark.parametrize(
    ("auth", "scheme"), [(apiflask.HTTPBasicAuth, "Basic"), (apiflask.HTTPTokenAuth, "Bearer")]
)
def test_apiflasks_authentication_keeps_its_challenge(auth, scheme):
    seen = []
    app, _ = make("apiflask", auth().login_required(print), on_error=lambda *_: seen.append(1))
    response = post(app)
    assert (code(response), seen) == ("AUTH_REQUIRED", [1])
    assert response.headers["WWW-Authenticate"] == f'{scheme} realm="Authentication Required"'


@pytest.mark.parametrize("in_namespace", [False, True])
@pytest.mark.parametrize(
    ("exc", "handled", "status"),
    [
        (KeyError(), LookupError, 418),
        (Conflict(), HTTPException, 418),
        (PermissionDeniedError(), PermissionDeniedError, 418),
        (PermissionDeniedError(), KeyError, 403),
        (KeyError(), Exception, 418),
        (PermissionDeniedError(), Exception, 403),
        (Conflict(), Exception, 409),
    ],
)
def test_restxs_errorhandler_is_like_flasks(exc, handled, status, in_namespace):
    app, api = make("restx", raises(exc))
    (api.namespace("skills") if in_namespace else api).errorhandler(handled)(mine)
    assert post(app).status_code == status


@pytest.mark.parametrize(("exc", "status"), [(KeyError(), 418), (PermissionDeniedError(), 403)])
def test_restxs_default_handler_keeps_the_crashes(exc, status):
    app, api = make("restx", raises(exc))
    api.errorhandler(mine)
    assert post(app).status_code == status


def test_a_bad_field_mask_is_the_callers_fault(caplog):
    app, _ = make("restx", lambda: flask_restx.marshal({}, {}, mask="{"))
    assert (code(post(app)), caplog.records) == ("VALIDATION_ERROR", [])


def test_restfuls_table_of_errors_wins():
    app, api = make("restful", raises(KeyError()))
    api.errors["KeyError"] = {"status": 418}
    assert post(app).status_code == 418


def with_api(extension, view, **keywords):
    app = flask.Flask(__name__)
    SkillErrors(app)
    return app, flask_sites.resources(extension, app, view, **keywords)


@pytest.mark.parametrize("extension", RESOURCES)
@pytest.mark.parametrize(
    ("exc", "status"), [(KeyError(), 418), (Conflict(), 418), (PermissionDeniedError(), 403)]
)
def test_a_subclasss_handle_error_keeps_all_but_protocol_errors(extension, exc, status):
    api_class = type("Mine", (extension.Api,), {"handle_error": mine})
    assert post(with_api(extension, raises(exc), api_class=api_class)[0]).status_code == status


@pytest.mark.parametrize("extension", RESOURCES)
@pytest.mark.parametrize(
    ("exc", "scheme"), [(AuthRequiredError(), "Basic"), (PermissionDeniedError(), "")]
)
def test_an_apis_own_challenge_is_kept(extension, exc, scheme):
    response = post(with_api(extension, raises(exc), serve_challenge_on_401=True)[0])
    assert (code(response), response.headers.get("WWW-Authenticate", "")[:5]) == (exc.code, scheme)


@pytest.mark.parametrize("extension", RESOURCES)
def test_an_api_is_found_behind_other_wrappers(extension):
    app, _ = with_api(extension, raises(KeyError()))
    flask_cors.CORS(app)
    flask_restful.Api(app)
    response = post(app, headers={"Origin": "https://agent.example"})
    assert code(response) == "INTERNAL_ERROR"
    assert len(response.headers.getlist("Access-Control-Allow-Origin")) == 1


def test_a_wrapper_may_refer_to_itself_and_to_a_name_that_is_not_set():
    app, _ = make("restx", raises(Conflict()))
    inner, deleted = app.handle_user_exception, None

    def wrapper(exc):
        return inner(exc) or wrapper(deleted)  # noqa: F821

    del deleted
    app.handle_user_exception = wrapper
    assert code(post(app)) == "CONFLICT"


def test_applications_may_share_an_api():
    class Run(flask_restful.Resource):
        post = raises(Conflict())

    api, codes = flask_restful.Api(), []
    api.add_resource(Run, "/run")
    for has_ours in (True, True, False):
        app = flask.Flask(__name__)
        api.init_app(app)
        if has_ours:
            SkillErrors(app)
        codes.append(code(post(app)))
    assert codes == ["CONFLICT", "CONFLICT", None]


def token(**claims):
    return jwt.encode({"sub": SECRET, "type": "access", **claims}, flask_sites.JWT_KEY)


def protected(**options):
    app, manager = make("jwt", jwt_extended.jwt_required(fresh=True)(lambda: "ok"), **options)
    manager.token_in_blocklist_loader(lambda _, claims: "revoked" in claims)
    manager.token_verification_loader(lambda _, claims: "unverified" not in claims)
    manager.user_lookup_loader(lambda _, claims: None if "unknown" in claims else "user")
    return app, manager


def bearer(text):
    return {"Authorization": f"Bearer {text}"} if text else {}


INVALID = "The token is not valid"
# the token, the message, and the decorator with which an application answers it by itself
BAD_TOKENS = [
    (None, AuthRequiredError.message, "unauthorized_loader"),
    (SECRET, INVALID, "invalid_token_loader"),
    (token()[:-4], INVALID, "invalid_token_loader"),
    (token(type="refresh"), INVALID, "invalid_token_loader"),
    (token(exp=datetime.datetime(2020, 1, 1)), "The token has expired", "expired_token_loader"),
    (token(), "A fresh token is required", "needs_fresh_token_loader"),
    (token(fresh=True, revoked=1), "The token has been revoked", "revoked_token_loader"),
    (token(fresh=True, unverified=1), INVALID, "token_verification_failed_loader"),
    (token(fresh=True, unknown=1), INVALID, "user_lookup_error_loader"),
]


@pytest.mark.parametrize(("text", "message", "loader"), BAD_TOKENS)
def test_a_bad_token_is_a_401_that_shows_nothing_of_it(text, message, loader):
    app, manager = protected()
    for other in {row[2] for row in BAD_TOKENS} - {loader}:
        getattr(manager, other)(mine)
    response = post(app, headers=bearer(text))
    assert response.json == {"error": {"code": "AUTH_REQUIRED", "message": message}}
    reason = ', error="invalid_token"' if text else ""
    assert response.headers["WWW-Authenticate"] == 'Bearer realm="skills"' + reason


def test_a_bad_tokens_challenge_names_the_scopes():
    urls = dict.fromkeys(["authorization_url", "token_url"], "https://auth.example/")
    app, _ = protected(auth={"type": "oauth2", "oauth2": urls | {"scopes": {"invoke": "Run it"}}})
    challenge = post(app, headers=bearer(SECRET)).headers["WWW-Authenticate"]
    assert challenge == 'Bearer realm="skills", error="invalid_token", scope="invoke"'


@pytest.mark.parametrize(("text", "message", "loader"), BAD_TOKENS)
def test_the_applications_jwt_callback_wins(text, message, loader):
    app, manager = protected()
    getattr(manager, loader)(mine)
    assert post(app, headers=bearer(text)).status_code == 418


def test_a_csrf_failure_goes_to_the_callback_for_missing_tokens():
    app, manager = make("jwt", raises(jwt_extended.exceptions.CSRFError()))
    manager.unauthorized_loader(mine)
    assert post(app).status_code == 418


@pytest.mark.parametrize("cls", [jwt.PyJWTError, jwt.DecodeError])
def test_a_jwt_exception_may_be_mapped(cls):
    app, _ = protected(exceptions={cls: PermissionDeniedError})
    assert code(post(app, headers=bearer(SECRET))) == "PERMISSION_DENIED"


@pytest.mark.parametrize("extension", ["restx", "restful"])
def test_a_missing_token_is_a_401_inside_an_api(extension):
    app, _ = make(extension, jwt_extended.jwt_required()(print))
    jwt_extended.JWTManager(app)
    assert code(post(app)) == "AUTH_REQUIRED"


def test_without_the_extension_a_jwt_exception_is_a_crash():
    assert code(post(make("webargs", raises(jwt.DecodeError()))[0])) == "INTERNAL_ERROR"


def _hide_the_api(app, api):
    inner = app.handle_user_exception
    app.handle_user_exception = type("Wrapper", (), {"__call__": lambda _, exc: inner(exc)})()


def _rename_the_jwt_callback(app, manager):
    def handler(exc):
        return manager._renamed(str(exc))

    handler.__module__ = type(manager).__module__
    manager._renamed = vars(manager).pop("_invalid_token_callback")
    app.register_error_handler(jwt.DecodeError, handler)


@pytest.mark.parametrize(
    ("extension", "exc", "change"),
    [
        ("restx", Conflict(), lambda app, api: delattr(api, "_default_error_handler")),
        ("restful", Conflict(), _hide_the_api),
        ("jwt", jwt.DecodeError(), _rename_the_jwt_callback),
    ],
)
def test_an_extension_whose_insides_have_changed_keeps_its_format(extension, exc, change, caplog):
    warn_of_changed_internals.cache_clear()
    app, its_object = make(extension, raises(exc))
    change(app, its_object)
    response = post(app)
    assert (response.is_json, code(response)) == (True, None)
    assert caplog.text.count("keep its own format") == 1


def test_an_abort_that_has_only_data_keeps_its_description_and_its_own_headers():
    exc = TooManyRequests("Slow", retry_after=5)
    exc.data, exc.exc = {"headers": {"X-Limit": "1"}}, None
    response = post(make("webargs", raises(exc))[0])
    assert response.json["error"]["message"] == "Slow"
    assert (response.headers["Retry-After"], response.headers["X-Limit"]) == ("5", "1")


def test_a_bad_input_that_we_no_longer_recognise_keeps_a_chosen_status(monkeypatch):
    monkeypatch.setattr("skill_errors._adapters.flask.translate.validation_error", lambda *_: None)
    app, _ = make(
        "webargs", lambda: webargs.flaskparser.parser.parse(Login(), error_status_code=401)
    )
    assert post(app, json={"password": SECRET}).json == AuthRequiredError().to_dict()
