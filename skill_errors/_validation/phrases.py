"""The words of `expected` and `message`, which are the same whichever validator found the fault.

The phrases go by pydantic's names for types and errors, which the other validators borrow.
"""

from collections.abc import Iterable

from skill_errors._core.texts import SEE_MESSAGE, Choices, Fixed, one_of

ANYTHING = "any value"
OBJECT = "object"
ARRAY = "array"
NO_SUCH_FIELD = "no such field"

# Each phrase, with the schema types and the error types that it stands for.
_PHRASES = {
    OBJECT: """dict frozendict ordered-dict counter model-fields typed-dict dataclass-args
        tagged-union dict_type frozen_dict_type ordered_dict_type counter_type mapping_type
        model_type model_attributes_type dataclass_type dataclass_exact_type get_attribute_error
        union_tag_invalid union_tag_not_found""",
    ARRAY: """list deque tuple set frozenset generator named-tuple arguments list_type deque_type
        tuple_type set_type frozen_set_type iterable_type iteration_error named_tuple_type
        arguments_type sequence_str""",
    "string": "str bytes string_type string_sub_type bytes_type",
    "integer": "int int_type int_parsing int_from_float",
    "number": "float decimal float_type float_parsing decimal_type decimal_parsing",
    "boolean": "bool bool_type bool_parsing",
    "null": "none none_required",
    "string (URI format)": "url multi-host-url url_type url_parsing url_syntax_violation",
    "string (UUID format)": "uuid uuid_type uuid_parsing",
    "string (date format)": """date date_type date_parsing date_from_datetime_parsing
        date_from_datetime_inexact""",
    "string (time format)": "time time_type time_parsing",
    "string (date-time format)": """datetime datetime_type datetime_parsing
        datetime_object_invalid datetime_from_date_parsing""",
    "string (duration format)": "timedelta time_delta_type time_delta_parsing",
    "string holding JSON": "json json_type json_invalid",
    "fraction": "fraction fraction_type fraction_parsing",
    "complex number": "complex complex_type complex_str_parsing",
    "finite number": "finite_number",
    "integer of at most 4300 digits": "int_parsing_size",
    "greater than {gt}": "greater_than",
    "at least {ge}": "greater_than_equal",
    "less than {lt}": "less_than",
    "at most {le}": "less_than_equal",
    "multiple of {multiple_of}": "multiple_of",
    "length of at least {min_length}": "too_short string_too_short bytes_too_short",
    "length of at most {max_length}": "too_long string_too_long bytes_too_long url_too_long",
    "string matching {pattern}": "string_pattern_mismatch",
    "string of valid Unicode": "string_unicode",
    "string of ASCII characters": "string_not_ascii",
    "string ({encoding} format)": "bytes_invalid_encoding",
    "URI with scheme {expected_schemes}": "url_scheme",
    "UUID of version {expected_version}": "uuid_version",
    "number of at most {max_digits} digits": "decimal_max_digits",
    "number of at most {decimal_places} decimal places": "decimal_max_places",
    "number of at most {whole_digits} digits before the point": "decimal_whole_digits",
    "date in the past": "date_past",
    "date in the future": "date_future",
    "date-time in the past": "datetime_past",
    "date-time in the future": "datetime_future",
    "time without a time zone": "timezone_naive",
    "time with a time zone": "timezone_aware",
    "time with a UTC offset of {tz_expected} seconds": "timezone_offset",
    "string, number, boolean or null": "set_item_not_hashable",
    "string key": "invalid_key",
    "less deeply nested value": "recursion_loop recursion_depth_exceeded",
    "no change": "frozen_field frozen_instance",
    NO_SUCH_FIELD: """extra_forbidden no_such_attribute unexpected_keyword_argument
        unexpected_positional_argument multiple_argument_values missing_sentinel_error
        missing-sentinel""",
    "value that JSON cannot express": """is_instance_of is_subclass_of callable_type
        needs_python_object ellipsis_error""",
}
PHRASES = {name: phrase for phrase, names in _PHRASES.items() for name in names.split()}

MISSING_MESSAGE = Fixed("Required field is missing")
CHOICE_MESSAGE = Fixed("Invalid enum value")
# pydantic's own messages for these name Python classes, and vary with how the JSON was parsed.
MESSAGES = {OBJECT: "Input should be an object", ARRAY: "Input should be an array"}


def either(phrases: Iterable[str]) -> str:
    """Return `integer or string`. All the fixed choices are merged into one list."""
    distinct = list(dict.fromkeys(phrases))
    others = [phrase for phrase in distinct if not isinstance(phrase, Choices)]
    values = [v for phrase in distinct if isinstance(phrase, Choices) for v in phrase.values]
    if not values:
        return " or ".join(others)
    return " or ".join([*others, one_of(values)]) if others else one_of(values)


def checked(phrase: str) -> str:
    """Return `expected` for a value of the right type that the application's validator refused."""
    base = "valid value" if phrase == ANYTHING else phrase.removesuffix(SEE_MESSAGE)
    return base + SEE_MESSAGE
