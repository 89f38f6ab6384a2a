"""What a pydantic schema expects at each place in a document."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator

from skill_errors._core.texts import Choices
from skill_errors._validation.paths import Path
from skill_errors._validation.phrases import ANYTHING, ARRAY, either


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

    def choices(self, name: Any) -> Choices | None:
        """Return the values that the member `name` may have, if they are fixed."""
        expected = self.members[name][0].shape.expected if name in self.members else None
        return expected if isinstance(expected, Choices) else None


def ends(shape: Shape, around: tuple[Shape, ...] = ()) -> list[Shape]:
    """Return the branches of a union and of the unions directly inside it, or else `shape`."""
    if not shape.branches:
        return [shape]
    inner = (branch for _, branch in shape.branches if branch not in around)
    return list(dict.fromkeys(end for branch in inner for end in ends(branch, (*around, shape))))
