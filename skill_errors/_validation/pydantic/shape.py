"""What a pydantic schema expects at each place in a document."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator

from skill_errors._core.texts import Choices
from skill_errors._validation.forms import Form
from skill_errors._validation.outline import Outline
from skill_errors._validation.paths import Path
from skill_errors._validation.phrases import ANYTHING, ARRAY, either
from skill_errors._validation.spelling import Allowed


class Member(NamedTuple):
    """A field or a position."""

    loc: Path  # how errors name it
    paths: list[Path]  # where a document may have it
    shape: "Shape"
    secret: bool


@dataclass(eq=False)
class Shape(Outline):
    """What one place in a document should hold."""

    phrase: str = ANYTHING
    _: KW_ONLY
    is_secret: bool = False
    has_validator: bool = False  # a function checks the value here, and may raise any error
    limits: dict[str, Any] = field(default_factory=dict)  # such as `ge` and `pattern`
    required: dict[str, "Shape"] = field(default_factory=dict)  # the fields without a default
    members: dict[Any, list[Member]] = field(default_factory=dict)  # by the first step of `loc`
    named: dict[Any, "Shape"] = field(default_factory=dict)  # by the first step in a document
    allowed: Allowed | None = None  # the name by which a caller knows each field
    rest: "Shape | None" = None  # every other item or value
    keys: "Shape | None" = None
    inner: "Shape | None" = None  # what a string of JSON holds
    branches: list[tuple[Any, "Shape"]] = field(default_factory=list)  # each adds a label to `loc`
    options: list["Shape"] = field(default_factory=list)  # alternatives that add none
    tag: list[Path] | None = None  # where a tagged union finds its tag
    has_rivals: bool = False  # pydantic may take one value through several branches
    validator: Callable[[], SchemaValidator] = field(init=False)  # of a union alone
    # The steps that hold no secret and that `loc` and the document name alike.
    plain_fields: dict[str, tuple[str, "Shape"]] = field(default_factory=dict)
    plain_items: "Shape | None" = None
    # By pydantic's message: the error's type, `expected` and `message`.
    texts: dict[str, tuple[str, str, str]] = field(default_factory=dict)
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

    @cached_property
    def steps_in_loc(self) -> dict[Any, set[Any]]:
        """How errors name each member that a document has."""
        steps: dict[Any, set[Any]] = {}
        for step, members in self.members.items():
            for path in (path for member in members for path in member.paths):
                steps.setdefault(path[0], set()).add(step)
        return steps

    @cached_property
    def labelled(self) -> dict[Any, list["Shape"]]:
        """The branches by their label in `loc`. Two classes may have the same name."""
        branches: dict[Any, list[Shape]] = {}
        for label, branch in self.branches:
            for key in {label, getattr(label, "value", label)}:  # an enum's member may be a tag
                branches.setdefault(key, []).append(branch)
        return branches

    # As an outline.

    @cached_property
    def is_open(self) -> bool:
        return any(view.phrase == ANYTHING and not view.alternatives for view in self.views)

    @cached_property
    def views(self) -> list["Shape"]:
        views = [self]
        for view in views:
            views += [other for other in dict.fromkeys(view.alternatives) if other not in views]
        return views

    @cached_property
    def known_steps(self) -> set[Any]:
        return {step for view in self.views for step in view.named}

    @cached_property
    def collected(self) -> list["Shape"]:
        positions = self.named.values() if self.is_array else ()
        return [*positions, *filter(None, (self.rest, self.inner))]

    @cached_property
    def literals(self) -> dict[str, list[Any]]:
        phrases = {name: shape.expected for name, shape in self.named.items() if type(name) is str}
        return {name: each.values for name, each in phrases.items() if isinstance(each, Choices)}

    @cached_property
    def forms(self) -> list[Form]:
        # The caller's value goes to the first step of a chain.
        firsts = (end.options[0] if end.options else end for end in ends(self))
        return [end._own_form() for first in firsts for end in ends(first)]

    def _own_form(self) -> Form:
        if not self.is_array:
            return Form(self.expected, self.limits, self.required, (), None)
        positions = [shape for step, shape in self.named.items() if type(step) is int]
        return Form(ARRAY, self.limits, {}, positions, self.rest)

    def own_below(self, step: Any) -> list["Shape"]:
        if step in self.named:
            return [self.named[step]]
        if not self.rest or self.is_array != (type(step) is int):
            return []
        is_ignored = self.allowed and self.rest.is_open and not self.rest.is_secret
        return [] if is_ignored else [self.rest]  # a model does not know its extra members


def ends(shape: Shape, around: tuple[Shape, ...] = ()) -> list[Shape]:
    """Return the branches of a union and of the unions directly inside it, or else `shape`."""
    if not shape.branches:
        return [shape]
    inner = (branch for _, branch in shape.branches if branch not in around)
    return list(dict.fromkeys(end for branch in inner for end in ends(branch, (*around, shape))))
