"""Reducing pydantic's core schema to its shape."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from skill_errors._core.pointers import escape
from skill_errors._core.redaction.names import is_secret_name, marks_secret
from skill_errors._core.texts import one_of
from skill_errors._validation.forms import LIMITS
from skill_errors._validation.paths import Path
from skill_errors._validation.phrases import ANYTHING, ARRAY, OBJECT, PHRASES
from skill_errors._validation.spelling import Allowed

from .shape import Member, Shape, ends

Schema = Mapping[str, Any]


def shape_of(schema: Schema) -> Shape:
    """Return the shape of a core schema."""
    builder = _Builder()
    root, shapes = builder.build(schema, {}), builder.shapes.values()
    for shape in shapes:
        # A value sent to any branch of a union with a secret may be that secret.
        shape.is_secret = any(view.is_secret for view in shape.views)
    # In a recursive schema, this takes several passes to spread.
    while found := [shape for shape in shapes if not shape.has_secrets and _has_secrets(shape)]:
        for shape in found:
            shape.has_secrets = True
    for shape in shapes:
        if not shape.is_secret:
            _mark_plain_steps(shape)
        if shape.branches and not shape.tag:
            shape.has_rivals = _has_rivals(shape)
            root.may_explode |= builder.recursive and shape.has_rivals
    return root


def _has_secrets(shape: Shape) -> bool:
    members = [member for members in shape.members.values() for member in members]
    below = (shape.rest, *shape.alternatives, *(member.shape for member in members))
    renamed = (m.secret and not is_secret_name(path[-1]) for m in members for path in m.paths)
    return any((shape.is_secret, shape.inner, *renamed, *(b and b.has_secrets for b in below)))


def _has_rivals(union: Shape) -> bool:
    containers = [end for end in ends(union) if end.members or end.rest]
    arrays = sum(end.is_array for end in containers)
    return max(arrays, len(containers) - arrays) > 1


def _mark_plain_steps(shape: Shape) -> None:
    if shape.is_array and not shape.members:
        shape.plain_items = shape.rest
    for step, (member, *others) in shape.members.items():
        hidden = member.secret or member.shape.is_secret
        if isinstance(step, str) and member.paths == [(step,)] and not (others or hidden):
            shape.plain_fields[step] = (escape(step), member.shape)


class _Builder:
    def __init__(self) -> None:
        self.shapes: dict[tuple[int, bool, bool, str | None], Shape] = {}
        self.recursive = False
        self._unfinished: set[Shape] = set()
        self._definitions: dict[str, Any] = {}

    def build(self, schema: Schema, config: Schema) -> Shape:
        secret, has_validator, phrase = False, False, None
        while True:
            config = schema.get("config", config)
            secret = secret or _is_secret_type(schema) or _is_marked_secret(schema)
            secret = secret or config.get("hide_input_in_errors", False)
            has_validator = has_validator or "function" in schema
            phrase = phrase or schema.get("custom_error_context", {}).get("expected")
            if (inner := self._unwrap(schema)) is None:
                break
            schema = inner
        key = (id(schema), secret, has_validator, phrase)
        if key in self.shapes:
            self.recursive |= self.shapes[key] in self._unfinished
        else:
            shape = Shape(
                phrase or _describe(schema), is_secret=secret, has_validator=has_validator
            )
            shape.limits = {} if phrase else _limits(schema)
            self.shapes[key] = shape
            self._unfinished.add(shape)
            self._fill(shape, schema, config)
            self._unfinished.remove(shape)
        return self.shapes[key]

    def _unwrap(self, schema: Schema) -> Any:
        """Return the schema inside one that adds nothing to `loc`."""
        match schema["type"]:
            case "definitions":
                self._definitions |= {item["ref"]: item for item in schema["definitions"]}
            case "definition-ref":
                return self._definitions[schema["schema_ref"]]
            case "lax-or-strict":
                return schema["lax_schema"]
            case "json-or-python":
                return schema["json_schema"]
            case "call":
                return schema["arguments_schema"]
            case "union" if len(schema["choices"]) == 1 and schema.get("auto_collapse", True):
                return _choice(schema["choices"][0])[0]
            case "json":
                return None
        return schema.get("schema")

    def _fill(self, shape: Shape, schema: Schema, config: Schema) -> None:
        def build(inner: Schema | None) -> Shape:
            return self.build(inner, config) if inner else Shape()

        shape.validator = cache(partial(self._validator, schema, config))
        match schema["type"]:
            case "union":
                for choice, label in map(_choice, schema["choices"]):
                    label = label or self._validator(choice, config).title  # pydantic's name for it
                    shape.branches.append((label, build(choice)))
            case "tagged-union":
                shape.branches = [(tag, build(item)) for tag, item in schema["choices"].items()]
                shape.tag = _alias_paths(schema["discriminator"])
            case "chain":
                shape.options = [build(step) for step in schema["steps"]]
            case "json":
                shape.inner = build(schema.get("schema"))
            case "tuple":
                items = schema["items_schema"]
                variadic = schema.get("variadic_item_index", len(items))
                if items[variadic:]:
                    shape.rest = build({"type": "chain", "steps": items[variadic:]})
                for index, item in enumerate(map(build, items[:variadic])):
                    _add(shape, Member((index,), [(index,)], item, secret=False))
                    shape.named[index] = item
            case "model-fields" | "typed-dict":
                self._add_fields(shape, schema["fields"].items(), config)
                shape.rest = build(schema.get("extras_schema"))
            case "dataclass-args" | "named-tuple" | "arguments":
                fields = schema.get("fields") or schema.get("arguments_schema", ())
                self._add_fields(shape, ((item["name"], item) for item in fields), config)
            case kind if PHRASES.get(kind) == OBJECT:
                shape.keys = build(schema.get("keys_schema"))
                shape.rest = build(schema.get("values_schema"))
            case kind if PHRASES.get(kind) == ARRAY:
                shape.rest = build(schema.get("items_schema"))

    def _add_fields(self, shape: Shape, fields: Iterable[Any], config: Schema) -> None:
        by_name, allowed = [], {}
        for index, (name, item) in enumerate(fields):
            child = self.build(item["schema"], config)
            paths = _alias_paths(item.get("validation_alias", item.get("alias"))) or [(name,)]
            steps = (name, *(step for path in paths for step in path))
            secret = _is_marked_secret(item) or any(map(is_secret_name, steps))
            known_as = paths[0][0]
            allowed[known_as] = child if len(paths[0]) == 1 else Shape()
            if _is_required(item):
                shape.required[known_as] = allowed[known_as]
            shape.named |= {path[0]: child if len(path) == 1 else Shape() for path in paths}
            if config.get("validate_by_name"):
                shape.named.setdefault(name, child)
            if shape.is_array:  # a named tuple may come as an array or as an object
                shape.named[index] = child
                _add(shape, Member((index,), [(index,), *paths], child, secret=secret))
                _add(shape, Member(paths[0], [*paths, (index,)], child, secret=secret))
            elif config.get("loc_by_alias", True):
                for path in paths:
                    _add(shape, Member(path, [path], child, secret=secret))
                by_name.append(Member((name,), [(name,)], child, secret=secret))
            else:
                if config.get("validate_by_name") and (name,) not in paths:
                    paths.append((name,))
                _add(shape, Member((name,), paths, child, secret=secret))
        shape.allowed = Allowed(allowed, shape.required)
        for member in by_name:
            if all(other.loc != member.loc for other in shape.members.get(member.loc[0], ())):
                _add(shape, member)

    def _validator(self, part: Schema, config: Schema) -> SchemaValidator:
        whole = core_schema.definitions_schema(part, list(self._definitions.values()))
        untitled: Any = {name: value for name, value in config.items() if name != "title"}
        return SchemaValidator(whole, untitled)


def _add(shape: Shape, member: Member) -> None:
    shape.members.setdefault(member.loc[0], []).append(member)


def _is_required(field: Schema) -> bool:
    has_default = field["schema"]["type"] == "default"
    return not has_default and field.get("required") is not False and field.get("init") is not False


def _limits(schema: Schema) -> dict[str, Any]:
    limits = {name: schema[name] for name in LIMITS if schema.get(name) is not None}
    # A pattern may have been compiled.
    return {name: getattr(limit, "pattern", limit) for name, limit in limits.items()}


def _choice(choice: Any) -> tuple[Schema, str | None]:
    return choice if isinstance(choice, tuple) else (choice, None)


def _alias_paths(alias: object) -> list[Path]:
    if isinstance(alias, str):
        return [(alias,)]
    if isinstance(alias, list):
        return [tuple(path) for path in (alias if isinstance(alias[0], list) else [alias])]
    return []


def _is_secret_type(schema: Schema) -> bool:
    """Return True for `SecretStr`, `SecretBytes` and `Secret[T]`, by their validator function."""
    function = schema.get("function")
    maker = function.get("function") if isinstance(function, dict) else None
    return hasattr(maker, "get_secret_value") or (
        getattr(maker, "__module__", "") == "pydantic.types"
        and getattr(maker, "__qualname__", "").startswith("Secret.")
    )


def _is_marked_secret(schema: Schema) -> bool:
    """Return whether a field's `json_schema_extra` calls it a secret, as a descriptor would."""
    extra = (schema.get("metadata") or {}).get("pydantic_js_extra")
    return isinstance(extra, dict) and marks_secret(extra)


def _describe(schema: Schema) -> str:
    """Return what a core schema accepts, not counting unions."""
    if schema["type"] in ("literal", "enum"):
        return one_of(schema.get("members") or schema["expected"])
    return PHRASES.get(schema["type"], ANYTHING)
