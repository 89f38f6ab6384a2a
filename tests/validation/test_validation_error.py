"""`validation_error` converts a pydantic error that other code has caught."""

import json
from typing import Annotated, Literal

import pydantic
import pytest
from hypothesis import given, settings
from pydantic import BaseModel, Field, SecretStr, TypeAdapter, field_validator

from common import SECRET, brief, refusal, sent
from skill_errors import validation_error
from strategies import CASES


class Cat(BaseModel):
    lives: int


class Order(BaseModel):
    word: SecretStr
    again: str
    plan: Literal["a", "b"]
    query: Annotated[int, Field(gt=0)]
    size: int | list[int]
    cat: Cat

    @field_validator("again")
    @classmethod
    def same(cls, again, info):
        raise ValueError(f"{again} is not {info.data['word'].get_secret_value()}")


ORDER = {"word": SECRET, "again": "abc", "plan": "c", "query": 0, "size": "big", "cat": {}}


def failure(model, data):
    with pytest.raises(pydantic.ValidationError) as caught:
        TypeAdapter(model).validate_json(data if isinstance(data, bytes) else json.dumps(data))
    return caught.value


@pytest.mark.parametrize("data", [ORDER, json.dumps(ORDER), json.dumps(ORDER).encode()])
@pytest.mark.parametrize(
    "form",
    [
        lambda exc: exc,
        lambda exc: exc.errors(),
        lambda exc: exc.errors(include_input=False),
        lambda exc: json.loads(exc.json()),
    ],
)
def test_with_the_model_and_the_data_it_is_what_validate_raises(form, data):
    error = validation_error(form(failure(Order, ORDER)), Order, data)
    assert sent(error) == sent(refusal(Order, data))


@settings(max_examples=100)
@given(CASES)
def test_that_holds_for_any_model(case):
    model, text = case[0], json.dumps(case[1])
    try:
        TypeAdapter(model).validate_json(text)
    except pydantic.ValidationError as exc:
        assert sent(validation_error(exc, model, text)) == sent(refusal(model, text))


@pytest.mark.parametrize(
    "known", [{}, {"model": Order}, {"data": ORDER}, {"data": {"other": "request"}}]
)
def test_without_both_no_value_is_shown(known):
    listed = sent(validation_error(failure(Order, ORDER), **known))["details"]["violations"]
    assert brief(listed) == [
        ("/again", "valid value (see message)", "[redacted]"),
        ("/plan", "one of: a, b", "[redacted]"),
        ("/query", "greater than 0", "[redacted]"),
        ("/size", "integer", "[redacted]"),
        ("/size", "array", "[redacted]"),
        ("/cat/lives", "any value", None),
    ]
    assert listed[0]["message"].startswith("[redacted] is not ")


def test_with_the_data_no_message_quotes_another_field():
    error = validation_error(failure(Order, ORDER), data=ORDER)
    assert error.violations[0].message == "[redacted] is not [redacted]"


def test_the_data_tells_a_unions_labels_from_keys():
    data = {"int": {"lives": "x"}}
    error = validation_error(failure(dict[str, Cat | int], data), data=data)
    assert [violation.field for violation in error.violations] == ["/int/lives", "/int"]


@pytest.mark.parametrize(("model", "data"), [(Cat, b"{"), (list[int], [None] * 50_001)])
def test_a_fault_of_the_whole_document_is_returned_too(model, data):
    error = validation_error(failure(model, data), model, data)
    assert (sent(error), error.__context__) == (sent(refusal(model, data)), None)
