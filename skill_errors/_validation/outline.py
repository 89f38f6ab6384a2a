"""What pydantic's schemas and JSON Schemas have in common, so that a rule is written only once."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from .forms import Form
from .paths import Path
from .phrases import ANYTHING


class Outline:
    """What a schema says of one place in a document. This base class takes only a scalar.

    A *step* is the name of an object's member, or the index of an array's item.
    """

    @cached_property
    def views(self) -> Sequence["Outline"]:
        """Itself, and all the branches and parts that describe this same place."""
        return [self]

    @cached_property
    def is_secret(self) -> bool:
        """Whether any of its views is for a secret."""
        return False

    @cached_property
    def is_open(self) -> bool:
        """Whether it takes a container, and says nothing of the contents."""
        return False

    @cached_property
    def known_steps(self) -> set[Any]:
        """The members and positions that any of its views names."""
        return set()

    @cached_property
    def literals(self) -> Mapping[str, Sequence[Any]]:
        """The values of each member that has fixed choices."""
        return {}

    @cached_property
    def collected(self) -> Sequence["Outline"]:
        """The outlines of its own items, and of its own members that have no fixed name."""
        return []

    @cached_property
    def forms(self) -> Sequence[Form]:
        """The kinds of value that it takes."""
        return [Form(ANYTHING, {}, {}, (), None)]

    @cached_property
    def descriptions(self) -> dict[int, str]:
        """What `describe` has made of its forms, by the number of levels."""
        return {}

    def own_below(self, step: Any) -> Sequence["Outline"]:
        """Return the outlines that it has for a step, without those of its other views."""
        return []

    def below(self, step: Any) -> list["Outline"]:
        """Return the outlines that any of its views has for a step."""
        return [inner for view in self.views for inner in view.own_below(step)]

    @cached_property
    def collects_secrets(self) -> bool:
        """Whether it is for a secret or a collection of them, however deeply that is nested.

        What a caller sends in place of such a collection is likely to be one of the secrets.
        """
        waiting, seen = [self], {self}
        while waiting:
            outline = waiting.pop()
            if outline.is_secret:
                return True
            unseen = {inner for view in outline.views for inner in view.collected} - seen
            waiting += unseen
            seen |= unseen
        return False

    def is_secret_at(self, path: Path) -> bool:
        """Return whether any branch of the schema takes the value at `path` for a secret."""
        outlines = {self}
        for step in path:
            views = {view for outline in outlines for view in outline.views}
            if any(view.is_secret or view._lacks_room_for_secret(step) for view in views):
                return True
            outlines = {inner for view in views for inner in view.own_below(step)}
        return any(outline.collects_secrets for outline in outlines)

    def _lacks_room_for_secret(self, step: Any) -> bool:
        """Return whether it is a collection of secrets in which this step has no place."""
        is_collection = any(inner.collects_secrets for inner in self.collected)
        return is_collection and not self.own_below(step)
