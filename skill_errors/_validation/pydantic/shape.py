"""A pydantic schema reduced to its shape, and the walk along an error's `loc` through it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator, core_schema, from_json

from skill_errors._core.pointers import escape
from skill_errors._core.redaction import is_secret_name, search
from skill_errors._core.texts import MAX_TEXT, Choices
from skill_errors._validation.paths import ABSENT, OBJECTS, Path, holds, value_at
from skill_errors._validation.phrases import (
    ANYTHING,
    ARRAY,
    MISSING,
    OBJECT,
    PHRASES,
    describe,
    either,
)

Schema = Mapping[str, Any]


class Member(NamedTuple):
    """A field or a position."""

    loc: Path  # how errors name it
    paths: list[Path]  # where a document may have it
    shape: "Shape"
    secret: bool


@dataclass(slots=True, eq=False)
class Shape:
    """What one place in a document should hold."""

    phrase: str = ANYTHING
    secret: bool = False
    has_validator: bool = False  # a function checks the value here, and may raise any error
    members: dict[Any, list[Member]] = field(default_factory=dict)  # by the first step of `loc`
    rest: "Shape | None" = None  # every other item or value
    keys: "Shape | None" = None
    inner: "Shape | None" = None  # what a string of JSON holds
    branches: list[tuple[Any, "Shape"]] = field(default_factory=list)  # each adds a label to `loc`
    options: list["Shape"] = field(default_factory=list)  # alternatives that add none
    tag: list[Path] | None = None  # where a tagged union finds its tag
    literal_tag: Any = None  # the member whose `Literal` tells a plain union's objects apart
    has_rivals: bool = False  # pydantic may take one value through several branches
    validator: Callable[[], SchemaValidator] = field(init=False)  # of a union alone
    # The steps that hold no secret and that `loc` and the document name alike.
    plain_fields: dict[str, tuple[str, "Shape"]] = field(default_factory=dict)
    plain_items: "Shape | None" = None
    # By pydantic's message: the error's type, and `expected`, `message`, and whether to scrub that.
    texts: dict[str, tuple[str, str, str, bool]] = field(default_factory=dict)
    has_secrets: bool = False  # at or below here is a secret that its name does not give away
    may_explode: bool = False  # the whole schema is recursive, and has rivals

    @property
    def is_array(self) -> bool:
        """Whether the document should have an array here."""
        return self.phrase == ARRAY

    @property
    def alternatives(self) -> list["Shape"]:
        """The shapes that may stand in this same place."""
        return self.options + [shape for _, shape in self.branches]

    @property
    def names(self) -> set[Any]:
        """The names of its members, and of those of the models that it joins."""
        return {name for model in (self, *self.options) for name in model.members}

    @property
    def expected(self) -> str:
        """The phrase for a missing value."""
        if self.phrase == ANYTHING and self.alternatives:
            phrases = [shape.expected for shape in self.alternatives]
            return either(phrase for phrase in phrases if phrase != ANYTHING) or ANYTHING
        return self.phrase

    def choices(self, name: Any) -> Choices | None:
        """Return the values that the member `name` may have, if they are fixed."""
        expected = self.members[name][0].shape.expected if name in self.members else None
        return expected if isinstance(expected, Choices) else None


def shape_of(schema: Schema) -> Shape:
    """Return the shape of a core schema."""
    builder = _Builder()
    root, shapes = builder.build(schema, {}), builder.shapes.values()
    for shape in reversed(shapes):
        # A scalar sent in place of a collection of secrets, or to any branch of a union with one.
        beneath = (shape.inner, None if shape.members else shape.rest, *shape.alternatives)
        shape.secret = shape.secret or any(other and other.secret for other in beneath)
    # In a recursive schema, this takes several passes to spread.
    while found := [shape for shape in shapes if not shape.has_secrets and _has_secrets(shape)]:
        for shape in found:
            shape.has_secrets = True
    for shape in shapes:
        if not shape.secret:
            _mark_plain_steps(shape)
        if shape.branches and not shape.tag:
            _mark_union(shape)
            root.may_explode |= builder.recursive and shape.has_rivals
    return root


def _has_secrets(shape: Shape) -> bool:
    members = [member for members in shape.members.values() for member in members]
    below = (shape.rest, *shape.alternatives, *(member.shape for member in members))
    renamed = (m.secret and not is_secret_name(path[-1]) for m in members for path in m.paths)
    return any((shape.secret, shape.inner, *renamed, *(b and b.has_secrets for b in below)))


def _mark_union(union: Shape) -> None:
    containers = [end for end in ends(union) if end.members or end.rest]
    objects = [end for end in containers if not end.is_array]
    union.has_rivals = max(len(objects), len(containers) - len(objects)) > 1
    # The best tag is the `Literal` member that the most branches have, and that differs the most.
    best = (0, 0)
    for name in dict.fromkeys(name for end in objects for name in end.members):
        tags = [tag for end in objects if (tag := end.choices(name))]
        # Where it does not differ, only a constant that some branch lacks tells them apart.
        is_tag = len(set(tags)) > 1 or (0 < len(tags) < len(objects) and len(tags[0].values) == 1)
        if is_tag and (len(tags), len(set(tags))) > best:
            union.literal_tag, best = name, (len(tags), len(set(tags)))


def ends(shape: Shape, around: tuple[Shape, ...] = ()) -> list[Shape]:
    """Return the branches of a union and of the unions directly inside it, or else `shape`."""
    if not shape.branches:
        return [shape]
    inner = (branch for _, branch in shape.branches if branch not in around)
    return list(dict.fromkeys(end for branch in inner for end in ends(branch, (*around, shape))))


def _mark_plain_steps(shape: Shape) -> None:
    if shape.is_array and not shape.members:
        shape.plain_items = shape.rest
    for step, (member, *others) in shape.members.items():
        hidden = member.secret or member.shape.secret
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
            secret = secret or _is_secret(schema) or config.get("hide_input_in_errors", False)
            has_validator = has_validator or "function" in schema
            phrase = phrase or schema.get("custom_error_context", {}).get("expected")
            if (inner := self._unwrap(schema)) is None:
                break
            schema = inner
        key = (id(schema), secret, has_validator, phrase)
        if key in self.shapes:
            self.recursive |= self.shapes[key] in self._unfinished
        else:
            shape = self.shapes[key] = Shape(phrase or describe(schema), secret, has_validator)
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
                items = [build(item) for item in schema["items_schema"]]
                variadic = schema.get("variadic_item_index", len(items))
                shape.rest = Shape(options=items[variadic:]) if items[variadic:] else None
                for index, item in enumerate(items[:variadic]):
                    _add(shape, Member((index,), [(index,)], item, False))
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
        by_name = []
        for index, (name, item) in enumerate(fields):
            child = self.build(item["schema"], config)
            paths = _alias_paths(item.get("validation_alias", item.get("alias"))) or [(name,)]
            steps = (name, *(step for path in paths for step in path))
            secret = any(map(is_secret_name, steps))
            if shape.is_array:  # a named tuple may come as an array or as an object
                _add(shape, Member((index,), [(index,), *paths], child, secret))
                _add(shape, Member(paths[0], [*paths, (index,)], child, secret))
            elif config.get("loc_by_alias", True):
                for path in paths:
                    _add(shape, Member(path, [path], child, secret))
                by_name.append(Member((name,), [(name,)], child, secret))
            else:
                if config.get("validate_by_name") and (name,) not in paths:
                    paths.append((name,))
                _add(shape, Member((name,), paths, child, secret))
        for member in by_name:
            if all(other.loc != member.loc for other in shape.members.get(member.loc[0], ())):
                _add(shape, member)

    def _validator(self, part: Schema, config: Schema) -> SchemaValidator:
        whole = core_schema.definitions_schema(part, list(self._definitions.values()))
        untitled: Any = {name: value for name, value in config.items() if name != "title"}
        return SchemaValidator(whole, untitled)


def _add(shape: Shape, member: Member) -> None:
    shape.members.setdefault(member.loc[0], []).append(member)


def _choice(choice: Any) -> tuple[Schema, str | None]:
    return choice if isinstance(choice, tuple) else (choice, None)


def _alias_paths(alias: object) -> list[Path]:
    if isinstance(alias, str):
        return [(alias,)]
    if isinstance(alias, list):
        return [tuple(path) for path in (alias if isinstance(alias[0], list) else [alias])]
    return []


def _is_secret(schema: Schema) -> bool:
    """Return True for `SecretStr`, `SecretBytes` and `Secret[T]`, by their validator function."""
    function = schema.get("function")
    maker = function.get("function") if isinstance(function, dict) else None
    return hasattr(maker, "get_secret_value") or (
        getattr(maker, "__module__", "") == "pydantic.types"
        and getattr(maker, "__qualname__", "").startswith("Secret.")
    )


# From an error's `loc` to a place in the caller's document.
#
# `loc` mixes keys with union labels and markers, and a key may look like either. Walking the
# shape beside the document tells them apart.

_UNKNOWN = Shape()
_CONTAINERS = (list, tuple, *OBJECTS)


class Branch(NamedTuple):
    """The branch of a union that an error lies in."""

    union: Shape
    loc: Path  # the part of the error's `loc` that leads to the union, and then the branch's label
    depth: int  # of the union's place in the document
    shape: Shape
    value: Any


class Place:
    """A position in the schema and the document at once."""

    def __init__(self, shape: Shape, value: Any, secret: bool) -> None:
        self.shape = shape
        self.value = value
        self.path: Path = ()
        self.secret = secret
        self.branches: list[Branch] = []
        self.may_merge = False  # other errors may be about this same place
        self.is_ambiguous = False  # another part of the schema may describe this place too
        self.is_key = False
        self.short = False  # the document ends before `loc` does, so this is an ancestor
        self._length = 0  # of the pointer

    @property
    def is_secret(self) -> bool:
        """Whether a name or a type on the way here marks a secret."""
        return self.secret or self.shape.secret

    def follow(self, whole: Path, error: Mapping[str, Any]) -> None:
        """Go as far along an error's `loc` as the document allows."""
        loc, missing = whole, error["type"] in MISSING
        while loc and not self.short:
            shape = self.shape
            self.secret = self.is_secret
            if shape.options:
                self.shape, self.is_ambiguous = _taking(shape.options, loc), True
            elif shape.branches:
                self.shape, loc = _taking(_labelled(shape, loc[0]), loc[1:]), loc[1:]
                start = whole[: len(whole) - len(loc)]
                self.branches.append(Branch(shape, start, len(self.path), self.shape, self.value))
                self.may_merge = self.is_ambiguous = True
            elif member := _member(shape, loc):
                self.is_ambiguous |= len(shape.members[loc[0]]) > 1
                loc = loc[len(member.loc) :]
                self.enter(member.paths, member.shape, missing and not loc)
                self.secret = self.secret or member.secret
            elif shape.keys and not missing and self._blames_key(loc, error):
                self.enter([loc[:1]], shape.keys, False)
                self.value, self.is_key = loc[0], True
                self.may_merge |= len(loc) > 2  # the key's type is a union
                return
            elif shape.rest or shape.members:
                self.enter([loc[:1]], shape.rest or _UNKNOWN, missing and len(loc) == 1)
                loc = loc[1:]
            elif (path := guess_path(self.value, loc, error)) is not None:
                self.enter([path], _UNKNOWN, missing)
                return
            else:
                self._stop(shape)

    def enter(self, paths: list[Path], shape: Shape, may_be_absent: bool) -> None:
        """Step to a member, by the first of its paths that the document has."""
        path = paths[0]
        if len(paths) > 1:
            present = [path for path in paths if value_at(self.value, path) is not ABSENT]
            path = (present or [path for path in paths if holds(self.value, path[0])] or paths)[0]
        for index, step in enumerate(path, 1):
            if not holds(self.value, step):
                self._stop(Shape(ARRAY if isinstance(step, int) else OBJECT))
                return
            child = value_at(self.value, (step,))
            if isinstance(step, int) and step < 0 and not isinstance(self.value, OBJECTS):
                step = max(step + len(self.value), 0) if child is not ABSENT else len(self.value)
            self._length += len(escape(str(step)[:MAX_TEXT]))
            if self._length > MAX_TEXT or (child is ABSENT and not may_be_absent):
                self._stop(self.shape)
                return
            self.value, self.path = child, (*self.path, step)
            self.secret = self.secret or is_secret_name(step)
            if child is ABSENT and index < len(path):
                self.shape = Shape(ARRAY if isinstance(path[index], int) else OBJECT)
                return
        self.shape = shape

    def _stop(self, shape: Shape) -> None:
        # What lies beneath is unknown now, so a scalar here may be some field's secret.
        if (self.shape.inner or self.shape).has_secrets and not isinstance(self.value, _CONTAINERS):
            self.secret = True
        self.shape, self.short, self.may_merge = shape, True, True

    def _blames_key(self, loc: Path, error: Mapping[str, Any]) -> bool:
        """Return whether `loc` has pydantic's "[key]" marker, and not a key of that name."""
        is_real = value_at(self.value, loc[:2]) is not ABSENT
        return loc[1:2] == ("[key]",) and (not is_real or str(error.get("input")) == str(loc[0]))


def guess_path(value: Any, loc: Path, error: Mapping[str, Any]) -> Path | None:
    """Return `loc` less the steps that `value` lacks, or None unless that leads to the input."""
    missing, path = loc[-1:] if error["type"] in MISSING else (), []
    for step in loc[: len(loc) - len(missing)]:
        if (child := value_at(value, (step,))) is not ABSENT:
            value = child
            path.append(step)
    found = error.get("input", value)
    is_right = (missing and len(path) == len(loc) - 1) or value is found or value == found
    return (*path, *missing) if is_right else None


def secrets_in(shape: Shape, document: Any) -> Iterator[object]:
    """Yield the values of the document that only its schema shows to be secret."""
    work, seen = [(shape, document)], {}
    while work:
        shape, value = work.pop()
        if not shape.has_secrets or (shape, id(value)) in seen:
            continue
        seen[shape, id(value)] = value  # kept alive, so that its id is not used again
        if shape.secret:
            yield value
        if shape.inner and isinstance(value, str):
            with suppress(ValueError, TypeError):
                work.append((shape.inner, inner := from_json(value)))
                yield from search([inner])[1]
        work += [(other, value) for other in shape.alternatives]
        if shape.rest and isinstance(value, _CONTAINERS):
            children = value.values() if isinstance(value, OBJECTS) else value
            work += [(shape.rest, child) for child in children]
        for member in chain(*shape.members.values()):
            children = [value_at(value, path) for path in member.paths]
            work += [(member.shape, child) for child in children]
            yield from children if member.secret else ()


def _member(shape: Shape, loc: Path) -> Member | None:
    """Return the member that `loc` starts with. Aliases may share their first steps."""
    members = [m for m in shape.members.get(loc[0], ()) if loc[: len(m.loc)] == m.loc]
    if len(members) > 1:
        members.sort(key=lambda m: (not _takes(m.shape, loc[len(m.loc) :]), -len(m.loc)))
    return members[0] if members else None


def _taking(shapes: list[Shape], loc: Path) -> Shape:
    """Return the shape in which `loc` makes the most sense."""
    if len(shapes) == 1 or not loc:
        return shapes[0]
    return max(shapes, key=lambda shape: (loc[0] in shape.members, _takes(shape, loc)))


def _takes(shape: Shape, loc: Path) -> bool:
    if not loc or loc[0] in shape.members or shape.alternatives:
        return True
    return shape.rest is not None and shape.is_array == isinstance(loc[0], int)


def _labelled(union: Shape, label: object) -> list[Shape]:
    """Return the branches that go by `label`. In a recursive schema, pydantic may shorten one."""
    named = [s for name, s in union.branches if label in (name, getattr(name, "value", name))]
    return named or union.alternatives
