"""FastAPI's request validation: the schema and the document behind each of its errors."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from starlette.datastructures import FormData
from starlette.requests import HTTPConnection

from skill_errors._core.errors import SkillError
from skill_errors._core.introspection import is_a
from skill_errors._core.listing import Listing
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._validation import refusals
from skill_errors._validation.phrases import ANYTHING, OBJECT
from skill_errors._validation.pydantic.error_types import MISSING, Error
from skill_errors._validation.pydantic.errors import listed_by_hand
from skill_errors._validation.pydantic.report import list_errors
from skill_errors._validation.pydantic.schema import shape_of
from skill_errors._validation.pydantic.shape import Shape

from .asgi import Scope

_FILE = {"expected": "file"}
_NOT_JSON = "Send the body as JSON, with Content-Type: application/json"


def validation_error(exc: Any, scope: Scope) -> SkillError:
    """Return the error for a RequestValidationError."""
    errors, body = exc.errors(), getattr(exc, "body", None)
    # If the application raised it, the route's schema does not apply.
    if getattr(exc, "endpoint_ctx", ...) is None:
        return listed_by_hand(errors, body)
    if exc.__cause__ and (fault := refusals.json_fault(exc.__cause__)):
        return refusals.unreadable(fault)
    if error := refusals.too_many(len(errors)):
        return error
    listing = Listing()
    sources = {error["loc"][0] for error in errors}
    for source in sorted(sources):
        own = errors if len(sources) == 1 else [e for e in errors if e["loc"][0] == source]
        shape = _shape(scope, source, own)
        if shape is None or _has_repeats(shape):
            # The view and its dependencies may read one value, and each reports its errors.
            own = list({(e["loc"], e["type"], e["msg"]): e for e in own}.values())
        if source == "body":
            _add_body(listing, own, shape, body)
        else:
            attribute = f"{source}_params" if source in ("query", "path") else f"{source}s"
            document = _document(getattr(HTTPConnection(scope), attribute), own)
            list_errors(listing, own, shape or Shape(), document, source, secret=not shape, skip=1)
    return refusals.invalid(listing)


def _has_repeats(shape: Shape) -> bool:
    """Return whether several of the route's parameters may take the same value."""
    return bool(shape.options) or sum(map(len, shape.members.values())) > len(shape.members)


def _add_body(listing: Listing, errors: list[Error], shape: Shape | None, body: Any) -> None:
    if isinstance(body, FormData):
        body = _document(body, errors)
    elif body is None and errors[0]["type"] == "missing":
        if len(errors[0]["loc"]) == 1:
            refusals.add_unreadable(listing)
            return
        body = {}
    elif isinstance(body, bytes) and not (shape and shape.phrase == "string"):
        refusals.add_unreadable(listing, _NOT_JSON)
        return
    list_errors(listing, errors, shape or Shape(), body, secret=not shape, skip=1)


def _document(received: Any, errors: list[Error]) -> Mapping[str, Any]:
    """Return parameters or a form as a dict, with a list wherever FastAPI read one."""
    document = dict(received.items())
    for error in errors:
        if len(error["loc"]) > 1 and error["type"] not in MISSING:
            name, *rest = error["loc"][1:]
            is_list = isinstance(error["input"], list) or any(type(step) is int for step in rest)
            if not (is_list and hasattr(received, "getlist")):
                document[name] = received.get(name, error["input"])
            elif not isinstance(document.get(name), list):
                document[name] = received.getlist(name)
    return document


def _shape(scope: Scope, source: str, errors: list[Error]) -> Shape | None:
    """Return the schema of one part of the request. Without it, we cannot tell what is secret."""
    with suppress(AttributeError, ImportError, KeyError, TypeError):
        shape = _routes_shape(scope, source)
        blamed = (name for e in errors if e["type"] != "extra_forbidden" for name in e["loc"][1:2])
        if source == "body" or shape.names.issuperset(blamed):
            return shape
    warn_of_changed_internals("FastAPI", "its request errors show no values")
    return None


def _routes_shape(scope: Scope, source: str) -> Shape:
    route = scope["route"]
    # A router's own dependencies are kept beside the route, not in it.
    context = scope.get("fastapi", {}).get("effective_route_context")
    if context and context.original_route is route and context.dependant:
        route = context
    overrides = getattr(route.dependency_overrides_provider, "dependency_overrides", {})
    if overrides:  # they may change at any time, so their shape is not kept
        return _new_shape(route, source, overrides)
    shapes: dict[str, Shape] = route.__dict__.setdefault("_skill_errors_shapes", {})
    if source not in shapes:
        shapes[source] = _new_shape(route, source, {})
    return shapes[source]


def _new_shape(route: Any, source: str, overrides: Mapping[Any, Any]) -> Shape:
    fields = list(_fields(route.dependant, source, overrides))
    shape = shape_of(_schema(fields, source != "body" or route._embed_body_fields))
    if source == "header":
        _add_hyphenated_names(shape)
    return shape


def _add_hyphenated_names(shape: Shape) -> None:
    """Add the header `x-token` for each field `x_token` of a model."""
    for model in (shape, *shape.options):
        for name, members in list(model.members.items()):
            path = (name.replace("_", "-"),)
            model.members.setdefault(path[0], [m._replace(loc=path, paths=[path]) for m in members])


def _fields(dependant: Any, source: str, overrides: Mapping[Any, Any]) -> Iterator[Any]:
    yield from getattr(dependant, f"{source}_params")
    for dependency in dependant.dependencies:
        if overrides and dependency.call in overrides:
            dependency = _overriding(dependency, overrides[dependency.call])
        yield from _fields(dependency, source, overrides)


def _overriding(dependency: Any, override: Any) -> Any:
    from fastapi.dependencies.utils import get_dependant  # a Starlette app may have no FastAPI

    return get_dependant(path=dependency.path, call=override)


def _schema(fields: Sequence[Any], named: bool) -> Mapping[str, Any]:
    """Return FastAPI's separate fields as one core schema. It has no public way to list them."""
    whole, members = [], []  # a list, as two dependencies may use one name
    for field in fields:
        schema = field._type_adapter.core_schema
        phrase = shape_of(schema).phrase
        if phrase == ANYTHING and is_a(field.field_info, "fastapi.File"):
            schema = {"type": "custom-error", "schema": schema, "custom_error_context": _FILE}
        if not named or (
            phrase == OBJECT and is_a(field.field_info, "fastapi.Param", "fastapi.Form")
        ):
            whole.append(schema)  # the body itself, or a model of parameters
        else:
            alias = field.field_info.validation_alias or field.alias
            alias = alias if isinstance(alias, str) else alias.convert_to_aliases()
            members.append({"name": field.name, "schema": schema, "validation_alias": alias})
    if members or not whole:
        whole.append({"type": "dataclass-args", "fields": members})
    return whole[0] if len(whole) == 1 else {"type": "chain", "steps": whole}
