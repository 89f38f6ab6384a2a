"""What an adapter tells us about its form library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from skill_errors._validation.paths import Path


class Library(ABC):
    """How one library's fields nest and complain. A field is None where it is not known."""

    # The keys that hold messages about a whole object, and not about one of its members.
    whole: Collection[str] = ()
    # Whether the dicts in a list of errors are those of the items with the same indexes.
    lists_hold_items = False
    # Returns a path as the caller wrote it, if the keys were changed on their way in.
    rename: Callable[[Path], Path] | None = None

    @abstractmethod
    def child(self, field: Any, key: Any) -> Any:
        """Return the field that checks the member or item `key` of `field`."""

    @abstractmethod
    def texts(self, field: Any, message: Any) -> tuple[str, str]:
        """Return `expected` and `message`. That is `MISSING_MESSAGE` if no value was sent."""

    @abstractmethod
    def is_password(self, field: Any) -> bool:
        """Return whether the field's values are secret, whatever its name."""

    def members(self, field: Any, errors: Any) -> Iterable[tuple[Any, Any]]:
        """Return each key in a dict of `field`'s errors, with the errors under it."""
        return errors.items()  # type: ignore[no-any-return]


class Key(NamedTuple):
    """Among a member's errors, those that `field` found in its key and not in its value."""

    field: Any
    errors: Any
