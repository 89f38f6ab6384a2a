"""A schema as a graph, with a node for each subschema."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from skill_errors._core.redaction.names import marks_secret
from skill_errors._validation.forms import Form
from skill_errors._validation.outline import Outline
from skill_errors._validation.spelling import Allowed

from .forms import forms_of

_MAX_FORMS = 50  # a union with more is not described

# The keywords that a value passes or fails as a whole, in the order in which we report them.
_ASSERTIONS = (
    *("const", "enum", "type", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems"),
    *("minProperties", "maxProperties", "contains", "not"),
)
UNIONS = ("anyOf", "oneOf")
UNEVALUATED = {"unevaluatedProperties", "unevaluatedItems"}
# The keywords whose subschemas apply to the value itself, and not to its members or items.
SAME_VALUE = ("allOf", *UNIONS, "if", "then", "else", "dependentSchemas", "not")

# The keywords that hold one subschema, a list of them, or some by name.
_ONE = {"not", "if", "then", "else", "items", "contains", "propertyNames", "additionalProperties"}
_ONE |= UNEVALUATED
_LISTED = ("allOf", *UNIONS, "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas")

# The keywords that can refuse a value. The others are annotations.
CHECKS = {*_ASSERTIONS, *_ONE, *_LISTED, *_NAMED}
CHECKS |= {"minContains", "maxContains", "required", "dependentRequired"}

_FOR_OTHER_MEMBERS = ("additionalProperties", "unevaluatedProperties")
_FOR_ITEMS = ("items", "unevaluatedItems", "contains")
_COLLECTED = ("patternProperties", *_FOR_OTHER_MEMBERS, "prefixItems", *_FOR_ITEMS)


class Node(Outline):
    """A subschema. In its `keywords`, each subschema is a node, and a `$ref` is part of `allOf`."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self.keywords = keywords
        self.name = str(id(self))
        self.checks = keywords.keys() & CHECKS
        self.assertions = [keyword for keyword in _ASSERTIONS if keyword in keywords]
        self.is_nullable = keywords.get("nullable") is True
        self.is_referenced = False  # by a `$ref`
        # For each key of `patternProperties`: a test of a member's name, and the subschema.
        self.patterned: list[tuple[Callable[[Any], bool], Node]] = []

    def inner(self, *keywords: str) -> Iterator["Node"]:
        """Yield the subschemas that these keywords hold."""
        for keyword in filter(self.keywords.get, keywords):
            held = self.keywords[keyword]
            if keyword in _ONE:
                yield held
            elif keyword in _NAMED:
                yield from held.values()
            else:
                yield from held

    def all_of(self, keyword: str) -> list[Any]:
        """Return the values of a keyword here and in each subschema reached through `allOf`."""
        return [node.keywords[keyword] for node in self.always if keyword in node.keywords]

    def member(self, name: str) -> list["Node"]:
        """Return the subschemas that `properties` always applies to the member `name`."""
        return [named[name] for named in self.all_of("properties") if name in named]

    def applying(self, name: Any) -> list["Node"]:
        """Return the subschemas that it applies to its member `name`, not counting its `allOf`."""
        named = self.keywords.get("properties", ())
        applying = [named[name]] if name in named else []
        if self.patterned:
            applying += [inner for matches, inner in self.patterned if matches(name)]
        return applying or list(self.inner("additionalProperties"))

    def unevaluated(self, name: Any) -> list["Node"]:
        """Return its `unevaluatedProperties`, if none of its subschemas takes `name`."""
        keyword = "unevaluatedProperties"
        if keyword not in self.checks:
            return []
        is_taken = any(keyword in other.checks or other.applying(name) for other in self.family[1:])
        return [] if is_taken else [self.keywords[keyword]]

    @cached_property
    def for_other_members(self) -> list["Node"]:
        """The subschemas for the members that it neither names nor matches with a pattern."""
        return list(self.inner(*_FOR_OTHER_MEMBERS))

    @cached_property
    def allowed(self) -> Allowed:
        """The names that its members may have, if it refuses all others."""
        nodes = [self] if "additionalProperties" in self.checks else self.views
        members = (each for node in nodes for each in node.keywords.get("properties", {}).items())
        patterned = (
            each for n in nodes for each in n.keywords.get("patternProperties", {}).items()
        )
        return Allowed(
            {name: inner for name, inner in members if not inner.is_false},
            (name for required in self.all_of("required") for name in required),
            (pattern for pattern, inner in patterned if not inner.is_false),
        )

    @cached_property
    def is_false(self) -> bool:
        """Whether it is the schema `false`, which is how a member is forbidden."""
        return [] in self.all_of("enum")

    @cached_property
    def always(self) -> list["Node"]:
        """This subschema, and all that always apply to the same value through it."""
        reached = (node for inner in self.inner("allOf") for node in inner.always)
        return [self, *dict.fromkeys(reached)]

    @cached_property
    def family(self) -> list["Node"]:
        """This subschema, and all that may apply to the same value through it."""
        reached = (node for inner in self.inner(*SAME_VALUE) for node in inner.family)
        return [self, *dict.fromkeys(reached)]

    @cached_property
    def choices(self) -> list[Any]:
        """The only values that it takes, if it lists them."""
        return self.all_of("const")[:1] or next(iter(self.all_of("enum")), [])

    @cached_property
    def tags(self) -> dict[str, "Node"]:
        """The members that have choices. One may tell the branches of a union apart."""
        members = (member for named in self.all_of("properties") for member in named.items())
        return {name: inner for name, inner in members if inner.choices}

    @cached_property
    def listed_values(self) -> list[Any]:
        """Its choices, or those of all the branches of its union but one for null."""
        branches = [b for node in self.always for b in node.inner(*UNIONS)]
        listed = [b.listed_values for b in branches if b.keywords.get("type") != "null"]
        return self.choices or [value for values in listed if all(listed) for value in values]

    # As an outline.

    @cached_property
    def is_secret(self) -> bool:
        return marks_secret(self.keywords) or any(n.is_secret for n in self.inner(*SAME_VALUE))

    @cached_property
    def is_open(self) -> bool:
        if any(not branch.checks for view in self.views for branch in view.inner(*UNIONS)):
            return True
        if any(view.checks & {"properties", "required", *_COLLECTED} for view in self.views):
            return False
        types = [view.keywords["type"] for view in self.views if "type" in view.keywords]
        is_any = not types and not any(view.choices for view in self.views)
        return is_any or any("object" in each or "array" in each for each in types)

    @cached_property
    def views(self) -> list["Node"]:
        inner = self.inner(*(keyword for keyword in SAME_VALUE if keyword != "not"))
        return [self, *dict.fromkeys(view for node in inner for view in node.views)]

    @cached_property
    def named(self) -> dict[Any, "Node"]:
        named = self.keywords.get("properties", {}) | dict(enumerate(self.inner("prefixItems")))
        return {step: inner for step, inner in named.items() if not inner.is_false}

    @cached_property
    def known_steps(self) -> set[Any]:
        return {s for view in self.views for s in (*view.named, *view.keywords.get("required", ()))}

    @cached_property
    def collected(self) -> list["Node"]:
        return list(self.inner(*_COLLECTED))

    @cached_property
    def literals(self) -> dict[str, list[Any]]:
        members = (member for named in self.all_of("properties") for member in named.items())
        return {name: inner.listed_values for name, inner in members if inner.listed_values}

    @cached_property
    def forms(self) -> list[Form]:
        forms = list(islice(forms_of(self), _MAX_FORMS + 1))
        return forms if len(forms) <= _MAX_FORMS else []

    def own_below(self, step: Any) -> list["Node"]:
        if not self.collected:
            return [self.named[step]] if step in self.named else []
        if type(step) is int:
            applying = [self.named[step]] if step in self.named else list(self.inner(*_FOR_ITEMS))
        else:
            applying = self.applying(step) or self.unevaluated(step)
        # To allow any other member beside the named ones is not to know it.
        ignoring = self.for_other_members if "properties" in self.checks else []
        return [
            n for n in applying if not n.is_false and (n.checks or n.is_secret or n not in ignoring)
        ]


def map_subschemas(keywords: dict[str, Any], convert: Callable[..., Any]) -> dict[str, Any]:
    """Return `keywords` with each subschema replaced by `convert(subschema, *keys_to_it)`."""
    mapped = dict(keywords)
    for keyword, held in keywords.items():
        if keyword in _ONE:
            mapped[keyword] = convert(held, keyword)
        elif keyword in _LISTED and isinstance(held, list):
            mapped[keyword] = [convert(inner, keyword, index) for index, inner in enumerate(held)]
        elif keyword in (*_NAMED, "$defs", "definitions") and isinstance(held, dict):
            mapped[keyword] = {name: convert(inner, keyword, name) for name, inner in held.items()}
    return mapped
