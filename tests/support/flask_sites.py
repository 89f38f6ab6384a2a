"""The one-route site of the shared table, on each Flask extension, set up before and after ours."""

from functools import partial

import apiflask
import flask
import flask_jwt_extended
import flask_restful
import flask_restx
import flask_smorest
import pytest
import webargs.flaskparser
from werkzeug.exceptions import default_exceptions

from skill_errors.flask import SkillErrors

SMOREST_CONFIG = {"API_TITLE": "Skills", "API_VERSION": "1", "OPENAPI_VERSION": "3.1.0"}
JWT_KEY = "a key that is long enough to sign tokens with"


def plain(app, view):
    app.add_url_rule("/run", "run", view, methods=["POST"], provide_automatic_options=False)


def smorest(app, view):
    app.config.update(SMOREST_CONFIG)
    blueprint = flask_smorest.Blueprint("skills", __name__)
    view.provide_automatic_options = False  # flask-smorest drops the keyword
    blueprint.add_url_rule("/run", "run", view, methods=["POST"])
    api = flask_smorest.Api(app)
    api.register_blueprint(blueprint)
    return api


def resources(extension, app, view, *, in_blueprint=False, api_class=None, **keywords):
    class Run(extension.Resource):
        provide_automatic_options = False

        def post(self):
            return flask.make_response(view())

    blueprint = flask.Blueprint("skills", __name__)
    api = (api_class or extension.Api)(blueprint if in_blueprint else app, **keywords)
    api.add_resource(Run, "/run")
    if in_blueprint:
        app.register_blueprint(blueprint)
    return api


restx = partial(resources, flask_restx)
restful = partial(resources, flask_restful)


def jwt(app, view):
    app.config["JWT_SECRET_KEY"] = JWT_KEY
    plain(app, flask_jwt_extended.jwt_required(optional=True)(view))
    return flask_jwt_extended.JWTManager(app)


def with_webargs(app, view):
    plain(app, webargs.flaskparser.use_kwargs({}, location="query")(view))


# name: the function that sets the extension up and routes `POST /run` to a view
EXTENSIONS = {
    "smorest": smorest,
    "apiflask": plain,
    "restx": restx,
    "restx-blueprint": partial(restx, in_blueprint=True, catch_all_404s=True),
    "restful": restful,
    "restful-blueprint": partial(restful, in_blueprint=True, catch_all_404s=True),
    "webargs": with_webargs,
    "jwt": jwt,
}


def new_app(extension):
    return (apiflask.APIFlask if extension == "apiflask" else flask.Flask)(__name__)


def build(extension, ours_first, action, **options):
    def run():
        action(flask.request.get_data())
        return "ok"

    app = new_app(extension)
    steps = [
        lambda: SkillErrors().init_app(app, **options),
        lambda: EXTENSIONS[extension](app, run),
    ]
    for step in steps if ours_first else reversed(steps):
        step()
    return app


def _raised_by(abort, *arguments, **keywords):
    with pytest.raises(Exception) as caught:
        abort(*arguments, **keywords)
    return caught.value


def _with_message(abort, status, detail):
    return _raised_by(abort, status, **({} if detail is None else {"message": detail}))


def _restx_abort(status, detail):
    if isinstance(detail, dict):
        return _raised_by(flask_restx.abort, status, **detail)
    keyword = "errors" if isinstance(detail, list) else "message"
    return _raised_by(flask_restx.abort, status, **{keyword: detail})


def _apiflask_abort(status, detail):
    return apiflask.HTTPError(
        status, **{"message" if isinstance(detail, str) else "detail": detail}
    )


_ABORTS = {
    "smorest": partial(_with_message, flask_smorest.abort),
    "apiflask": _apiflask_abort,
    "restx": _restx_abort,
    "restful": partial(_with_message, flask_restful.abort),
    "webargs": partial(_with_message, webargs.flaskparser.abort),
    "jwt": lambda status, detail: default_exceptions[status](detail),
}

SITES, ABORTS = {}, {}
for extension in EXTENSIONS:
    for order in ("before", "after"):
        SITES[f"flask-{order}-{extension}"] = partial(build, extension, order == "before")
        ABORTS[f"flask-{order}-{extension}"] = _ABORTS[extension.partition("-")[0]]
