"""Generated inputs, shared by the property tests and the fuzzer."""

import dataclasses
import enum
import itertools
import typing
from typing import Annotated, Any, Literal

import pydantic
import typing_extensions
from hypothesis import strategies as st
from pydantic import AliasChoices, AliasPath, ConfigDict, Field, create_model

ANY_TEXT = st.text(st.characters(exclude_categories=()))
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


class Unknown:
    def __repr__(self):
        return "REPR-OF-UNKNOWN"


class Box(pydantic.BaseModel):
    value: Any = None


@dataclasses.dataclass
class Crate:
    value: object


def _cycle(value):
    loop = [value]
    loop.append(loop)
    return loop


_ODD = st.one_of(
    ANY_TEXT,
    st.floats(),
    st.integers(),
    st.binary(),
    st.decimals(),
    st.datetimes(),
    st.uuids(),
    st.complex_numbers(),
    st.none(),
    st.builds(Unknown),
    st.sampled_from([Unknown, print, ..., range(3), enum.Enum("E", {"a": Unknown()}).a]),
)
ANYTHING = st.recursive(
    _ODD,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(
            _ODD.filter(lambda key: str(key) not in ("sNaN", "-sNaN")), inner, max_size=3
        ),
        st.builds(Box, value=inner),
        st.builds(Crate, inner),
        inner.map(_cycle),
    ),
    max_leaves=8,
)

# Keys that look like pydantic's union labels and markers, or that need escaping.
KEYS = ["int", "str", "bool", "list[int]", "dict[str,int]", "[key]", "M0", "M1", "cat", "dog"]
KEYS += ["a/b", "~0", "~", "", "0", "-1", "x"]
_KEY = st.sampled_from(KEYS)
_serial = itertools.count()


@st.composite
def _model(draw, inner):
    fields = {}
    for index, key in enumerate(
        draw(st.lists(_KEY.filter(bool), min_size=1, max_size=3, unique=True))
    ):
        alias = draw(
            st.sampled_from(
                [
                    key,
                    key,
                    AliasChoices(key, f"other{index}"),
                    AliasPath(key, "x"),
                    AliasPath(key, -1),
                ]
            )
        )
        fields[f"f{index}"] = (draw(inner), Field(validation_alias=alias))
    config = ConfigDict(
        extra=draw(st.sampled_from(["ignore", "forbid"])), loc_by_alias=draw(st.booleans())
    )
    if not config["loc_by_alias"]:
        config["extra"] = "ignore"
    return create_model(f"M{next(_serial)}", __config__=config, **fields)


@st.composite
def _tagged(draw, inner):
    cat, dog = (
        create_model(f"M{next(_serial)}", kind=(Literal[tag], ...), cat=(draw(inner), ...))
        for tag in ("cat", "dog")
    )
    return Annotated[cat | dog, Field(discriminator="kind")]


def _typed_dict(fields):
    return typing_extensions.TypedDict(f"T{next(_serial)}", fields)


def _containers(inner):
    return st.one_of(
        inner.map(lambda item: list[item]),
        inner.map(lambda item: typing.Sequence[item]),
        inner.map(lambda item: dict[str, item]),
        inner.map(lambda item: dict[Literal["x", "int"], item]),
        inner.map(lambda item: item | None),
        st.builds(lambda a, b: tuple[a, b], inner, inner),
        st.builds(lambda a, b: a | b, inner, inner),
        st.builds(lambda a, b: a | b, inner, inner),
        st.dictionaries(_KEY, inner, min_size=1, max_size=2).map(_typed_dict),
        _model(inner),
        _tagged(inner),
    )


TYPES = st.recursive(
    st.sampled_from([int, bool, Literal["cat"], Annotated[int, Field(lt=0)], list[int]]),
    _containers,
    max_leaves=6,
)


def documents(model):
    """Documents that follow `model` for a while, and then go wrong.

    Every scalar but a tag is unique, so a pointer to the wrong place cannot pass by luck.
    """

    @st.composite
    def document(draw, hint, depth):
        def again(inner):
            return draw(document(inner, depth + 1))

        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        chance = draw(st.integers(0, 9))
        if depth > 6 or chance == 9 or (hint is None and chance < 6):
            return f"wrong-{next(_serial)}"
        if hint is None or chance == 8:
            return {key: again(None) for key in draw(st.lists(_KEY, max_size=2))}
        if origin is Annotated:
            return again(arguments[0])
        if origin is Literal and chance < 6:
            return arguments[0]
        if origin is dict:
            return {key: again(arguments[1]) for key in draw(st.lists(_KEY, max_size=3))}
        if origin is tuple:
            return [again(item) for item in arguments[: 1 if chance == 7 else 2]]
        if origin is not None and len(arguments) == 1 and origin is not Literal:
            return [again(arguments[0]) for _ in range(draw(st.integers(0, 2)))]
        if origin is not None and origin is not Literal:
            return again(draw(st.sampled_from(arguments)))
        if typing_extensions.is_typeddict(hint):
            return {key: again(item) for key, item in hint.__annotations__.items() if chance != 7}
        members = {}
        for name, field in getattr(hint, "model_fields", {}).items():
            if draw(st.integers(0, 5)) < 5:
                alias, value = field.validation_alias or name, again(field.annotation)
                if isinstance(alias, AliasChoices):
                    alias = draw(st.sampled_from(alias.choices))
                if isinstance(alias, AliasPath):
                    alias, value = (
                        alias.path[0],
                        {"x": value} if alias.path[1] == "x" else [0, value],
                    )
                members[alias] = value
        return members if hasattr(hint, "model_fields") else f"wrong-{next(_serial)}"

    return document(model, 0)


CASES = TYPES.flatmap(lambda model: st.tuples(st.just(model), documents(model)))
