"""From pydantic's errors to the protocol's violations."""

from ast import literal_eval
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import groupby
from typing import Any

from pydantic_core import ValidationError

from skill_errors._core.listing import MAX_LISTED, Listing
from skill_errors._core.redaction import SECRET_LOCATIONS, search
from skill_errors._core.texts import MAX_TEXT, Choices, Fixed, one_of
from skill_errors._validation import phrases
from skill_errors._validation.paths import ABSENT, Path, value_at
from skill_errors._validation.phrases import (
    CHOICES,
    MESSAGES,
    MISSING,
    NO_SUCH_FIELD,
    PHRASES,
    TAG_ERRORS,
    either,
)

from .shape import Branch, Place, Shape, ends, secrets_in

Error = Mapping[str, Any]
Found = tuple[Place, Error]
Texts = tuple[str, str]  # `expected` and `message`

_UNKNOWN_KIND = Fixed("The kind of this value is not recognised")
_ECHO = "default_factory_not_called"  # this error only follows from another
_MAX_REMEMBERED = 64  # messages, for each place in a schema


@dataclass
class Report:
    """Lists the violations of one document: a body, or the parameters of one location.

    Args:
        listing: Where the violations go.
        shape: The schema.
        document: What the caller sent.
        location: "query", "path", "header" or "cookie" for parameters.
        secret: Whether to show no value at all, as when the schema is not known.
        rename: Returns the path that the caller knows, if the framework rearranged the document.
    """

    listing: Listing
    shape: Shape
    document: Any
    location: str | None = None
    secret: bool = False
    rename: Callable[[Path], Path] | None = None

    def add(self, errors: Sequence[Error], skip: int = 0) -> None:
        """List `errors`, leaving out the first `skip` steps of each `loc`. Call it only once."""
        listing, shape, document = self.listing, self.shape, self.document
        self._errors, self._skip = errors, skip
        self._waiting: list[Found] = []  # errors that may merge with those that follow
        self._skipped: Path = ()  # the start of `loc` for errors that are not worth following
        self._tag: Path | None = None  # the `loc` of the one among them that is
        self._routes: dict[tuple[Shape, Path], Path] = {}  # the first `loc` to reach each union
        listing.include(document, secrets_in(shape, document))
        if self.secret:
            listing.hidden.append(document)
        if self.location in SECRET_LOCATIONS:
            # Only the headers that the route reads: a Content-Length of 2 would garble messages.
            listing.include(secrets=[value_at(document, (name,)) for name in shape.names])
            self.secret = True
        is_usual = not (self.location or self.rename or self.secret or self.shape.secret)
        for error in self._list_the_usual() if is_usual else errors:
            self._take(error)
        if self._waiting:
            self._list_waiting()

    def _list_the_usual(self) -> Iterator[Error]:
        """List the usual errors, several times as fast as `_take` would, and yield the others.

        A usual error lies down ordinary fields and items, and its texts have been made before.
        pydantic has no way to list errors by the keys of the document, so we walk each `loc`.
        """
        root, document, listing, waiting = self.shape, self.document, self.listing, self._waiting
        listed, append, skip = listing.listed, listing.append, self._skip
        for error in self._errors:
            shape, value, pointer = root, document, ""
            try:
                for step in error["loc"][skip:]:
                    if shape.plain_items and type(value) is list:
                        shape, value, pointer = shape.plain_items, value[step], f"{pointer}/{step}"
                    else:
                        suffix, shape = shape.plain_fields[step]
                        value, pointer = value.get(step, ABSENT), pointer + suffix
                kind, expected, message, scrub = shape.texts[error["msg"]]
                is_usual = kind == error["type"] and (value is ABSENT) is (kind == "missing")
            except (LookupError, TypeError, AttributeError):
                is_usual = False
            if not is_usual or len(pointer) > MAX_TEXT:
                yield error
                continue
            if waiting:
                self._list_waiting()
            if scrub:
                listing.unscrubbed.add(message)
            if len(listed) < MAX_LISTED:
                append(pointer, expected, None if value is ABSENT else value, message)
            else:
                listing.unlisted += 1

    def _take(self, error: Error) -> None:
        loc = tuple(error["loc"][self._skip :])
        is_skipped = self._skipped and loc[: len(self._skipped)] == self._skipped
        if (is_skipped and loc != self._tag) or error["type"] == _ECHO:
            return
        place = Place(self.shape, self.document, self.secret)
        place.follow(loc, error)
        self._skipped, self._tag = self._dead_end(place)
        if place.may_merge:
            self._waiting.append((place, error))
        else:
            self._list_waiting()
            self._list([(place, error)])

    def _dead_end(self, place: Place) -> tuple[Path, Path | None]:
        """Return the start of `loc` for errors that add nothing, and the one exception to that.

        The errors of a recursive union double at each level. Nearly all of them lie in a branch
        whose tag is wrong, or repeat what another branch without a tag found.
        """
        untagged = True
        for union, loc, depth, _, _ in place.branches:
            route = loc[:-1]
            if untagged and self._routes.setdefault((union, place.path[:depth]), route) != route:
                return route, None
            untagged &= union.literal_tag is None
            if not untagged and (tag := (*loc, union.literal_tag)) in self._bad_tags:
                return loc, tag
        return (), None

    @cached_property
    def _bad_tags(self) -> set[Path]:
        return {tuple(e["loc"][self._skip :]) for e in self._errors if e["type"] in _BAD_TAG}

    def _list_waiting(self) -> None:
        by_place: dict[tuple[Path, bool], list[Found]] = {}
        for place, error in _of_chosen_branches(self._waiting):
            path = place.path
            if error["type"] in TAG_ERRORS and place.shape.tag:
                path += place.shape.tag[-1]  # to merge with other branches' errors at the tag
            by_place.setdefault((path, place.is_key), []).append((place, error))
        self._waiting.clear()
        for found in by_place.values():
            self._list(found)

    def _list(self, found: list[Found]) -> None:
        """List one violation, for the errors that `found` has at one place."""
        if self.listing.is_full:
            self.listing.unlisted += 1
            return
        place, error = found[0]
        secret = any(self._is_secret(*each) for each in found)
        # A recursive union repeats one error many times.
        distinct: dict[object, Found] = {}
        for other, its in found:
            other.secret = secret
            distinct.setdefault((other.shape, its["type"], str(its["msg"])), (other, its))
        wanted, said = zip(*(self._texts(*each) for each in distinct.values()), strict=True)
        expected = _like(wanted, ("key: " if place.is_key else "") + either(wanted))
        message = _like(said, "; or: ".join(dict.fromkeys(said)))
        is_absent = place.value is ABSENT or (error["type"] in MISSING and not place.short)
        path = self.rename(place.path) if self.rename else place.path
        path = path[:1] if self.location else path  # a parameter is named whole, even a list
        actual, unknown = None if is_absent else place.value, expected == NO_SUCH_FIELD
        self.listing.add(path, expected, actual, message, self.location, place.is_secret, unknown)

    def _texts(self, place: Place, error: Error) -> Texts:
        """Return the texts for an error, and remember those of a usual one."""
        kind, remembered = error["type"], place.shape.texts
        expected, message = _texts(place, error)
        scrub = not isinstance(message, Fixed)
        is_stock = isinstance(expected, Fixed) and (not scrub or kind.endswith("_parsing"))
        is_special = kind in TAG_ERRORS or expected == NO_SUCH_FIELD
        is_special |= place.is_secret or place.short or place.is_key
        if is_stock and not is_special and len(remembered) < _MAX_REMEMBERED:
            texts = expected[:MAX_TEXT], message[:MAX_TEXT]
            remembered[error["msg"][:MAX_TEXT]] = kind, *texts, scrub
        return expected, message

    def _is_secret(self, place: Place, error: Error) -> bool:
        # Another branch of a union, or another name for the field, may call the value a secret.
        doubtful = place.is_ambiguous or error["type"] == "extra_forbidden"
        if doubtful and self.shape.has_secrets and not isinstance(place.value, dict | list):
            return place.is_secret or not self._secrets.isdisjoint(search([place.value])[0])
        return place.is_secret

    @cached_property
    def _secrets(self) -> set[str]:
        return set(search(list(secrets_in(self.shape, self.document)))[0])


# Which of a union's branches to report.
#
# pydantic reports every branch, but the caller meant one. The JSON type of the value shows which,
# and so does a member that is a `Literal` in each branch.


_BAD_TAG = (*CHOICES, *MISSING)  # the types of error that a `Literal` tag can have
_MISMATCHES = (*CHOICES, "none_required", "is_instance_of")


class _Fit(IntEnum):
    """How near a branch came to taking the value."""

    WRONG_TYPE = 0
    UNRELATED = 1  # the value has a tag, and nothing that belongs to this branch without one
    WRONG_TAG = 2
    DEFAULT_TAG = 3
    POSSIBLE = 4
    RIGHT_TAG = 5


def _of_chosen_branches(found: list[Found], level: int = 0) -> list[Found]:
    """Return the errors of the branches that fit best. `level` counts the unions around these."""
    kept: list[Found] = []
    for union, errors in groupby(found, lambda each: _union_at(each[0], level)):
        if union is None:
            kept += errors
            continue
        by_label = groupby(errors, lambda each: each[0].branches[level].loc[-1])
        # The inner unions go first: a branch that was not chosen says nothing of the outer one.
        judged = [_judge(_of_chosen_branches(list(own), level + 1), level) for _, own in by_label]
        best = max(fit for fit, _ in judged)
        kept += (each for fit, own in judged if fit == best for each in own)
    return kept


def _union_at(place: Place, level: int) -> Path | None:
    return place.branches[level].loc[:-1] if level < len(place.branches) else None


def _judge(errors: list[Found], level: int) -> tuple[_Fit, list[Found]]:
    """Return how well one branch fits. If its tag is wrong, its other errors do not matter."""
    branch = errors[0][0].branches[level]
    if at_tag := [each for each in errors if _is_at_tag(branch, *each)]:
        return _Fit.WRONG_TAG, at_tag
    if all(_is_wrong_type(branch, *each) for each in errors):
        return _Fit.WRONG_TYPE, errors
    return _fit_by_tag(branch), errors


def _is_at_tag(branch: Branch, place: Place, error: Error) -> bool:
    tag, beneath = branch.union.literal_tag, place.path[branch.depth :]
    kinds = TAG_ERRORS if not beneath else _BAD_TAG if beneath == (tag,) else ()
    return tag is not None and error["type"] in kinds


def _is_wrong_type(branch: Branch, place: Place, error: Error) -> bool:
    # A scalar fails every branch at one place, and those errors merge.
    is_mismatch = error["type"].endswith("_type") or error["type"] in _MISMATCHES
    return is_mismatch and len(place.path) == branch.depth and isinstance(place.value, dict | list)


def _fit_by_tag(branch: Branch) -> _Fit:
    """Return the fit of a branch that has no error at the tag, perhaps because it has no tag."""
    tag, own = branch.union.literal_tag, ends(branch.shape)
    if tag is None or not isinstance(branch.value, Mapping):
        return _Fit.POSSIBLE
    if all(end.choices(tag) for end in own):
        return _Fit.RIGHT_TAG if tag in branch.value else _Fit.DEFAULT_TAG
    names = {name for end in own for name in end.members}
    shared = {name for end in ends(branch.union) if end.choices(tag) for name in end.members}
    is_related = not names or tag in names or any(name in branch.value for name in names - shared)
    return _Fit.POSSIBLE if is_related or tag not in branch.value else _Fit.UNRELATED


# The `expected` and `message` of one error. Each is `Fixed` unless a validator may have written it.


def _texts(place: Place, error: Error) -> Texts:
    kind, shape, context = error["type"], place.shape, error.get("ctx") or {}
    if kind in TAG_ERRORS and shape.branches:
        return _texts_for_tag(place)
    if kind in MISSING:
        wrong_parent = MESSAGES.get(shape.phrase) if place.short else None
        return _fixed(shape.expected), Fixed(wrong_parent or phrases.MISSING_MESSAGE)
    if not _is_stock(error):
        return _validators_texts(shape, error)
    if kind in CHOICES:
        known = isinstance(shape.expected, Choices)
        return shape.expected if known else _choices(context), phrases.CHOICE_MESSAGE
    whole = {name: int(n) for name, n in context.items() if type(n) is float and n.is_integer()}
    phrase = PHRASES[kind].format_map(context | whole)
    if kind == "is_instance_of" and shape.expected != phrases.ANYTHING:
        phrase = shape.expected  # parsed data meets this check where JSON meets the type's own
    if phrase in MESSAGES or place.is_secret:  # pydantic's message may give a secret's length
        return _fixed(phrase), Fixed(MESSAGES.get(phrase, f"Expected {phrase}"))
    # A validator may raise one of pydantic's own errors, with any text as the reason.
    is_doubtful = "error" in context and (shape.has_validator or phrase != shape.phrase)
    return _fixed(phrase), error["msg"] if is_doubtful else Fixed(error["msg"])


def _texts_for_tag(place: Place) -> Texts:
    """Also move `place` from the tagged union to its tag, which is the value to repair."""
    union = place.shape
    tags = one_of(tag for tag, _ in union.branches)
    if not union.tag:
        return Fixed(f"value whose kind is {tags}"), _UNKNOWN_KIND
    members = [m for _, b in union.branches for m in b.members.get(union.tag[-1][0], ())]
    place.enter(union.tag[::-1], Shape(secret=any(m.secret for m in members)), True)
    if place.short:
        return Fixed(phrases.OBJECT), Fixed(MESSAGES[phrases.OBJECT])
    return tags, phrases.MISSING_MESSAGE if place.value is ABSENT else phrases.CHOICE_MESSAGE


def _like(parts: Sequence[str], whole: str) -> str:
    """Return `whole`, as `Fixed` if all the `parts` that it was made from are."""
    return Fixed(whole) if all(isinstance(part, Fixed) for part in parts) else whole


def _fixed(phrase: str) -> Fixed:
    return phrase if isinstance(phrase, Fixed) else Fixed(phrase)  # `Choices` can still be merged


def _is_stock(error: Error) -> bool:
    """Return whether pydantic wrote the message. A validator may claim any type of error."""
    kind = error["type"]
    if kind in TAG_ERRORS or not (kind in PHRASES or kind in CHOICES):
        return False
    twin: Any = {"type": kind, "input": None, "ctx": error.get("ctx") or {}}
    modes: Any = ("python", "json")
    with suppress(KeyError, TypeError):  # the context is not the one that this type has
        twins = (ValidationError.from_exception_data("", [twin], mode) for mode in modes)
        return any(each.errors()[0]["msg"] == error["msg"] for each in twins)
    return False


def _validators_texts(shape: Shape, error: Error) -> Texts:
    claimed = PHRASES.get(error["type"], "{}")
    usual = phrases.checked(shape.expected) if "{" in claimed else claimed
    given = (error.get("ctx") or {}).get("expected")
    expected = Fixed(given or usual) if given in (None, shape.phrase) else str(given)
    message = str(error["msg"]).removeprefix("Value error, ").removeprefix("Assertion failed, ")
    return expected, message


def _choices(context: Mapping[str, Any]) -> str:
    """Return the choices in pydantic's text, for a model whose schema we do not have."""
    most, _, last = str(context["expected"]).rpartition(" or ")
    try:
        return one_of(literal_eval(f"[{most}, {last}]" if most else f"[{last}]"))
    except (SyntaxError, ValueError):
        return Fixed(f"one of: {context['expected']}")
