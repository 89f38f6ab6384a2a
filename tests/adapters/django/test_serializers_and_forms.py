import re

import pytest
from django import forms
from django.core import exceptions as django_exceptions
from django.core.validators import RegexValidator, URLValidator
from django.db import models
from django.urls import path

import sites
from sites import drf_site

# isort: split
import django_filters.rest_framework as filters
from djangorestframework_camel_case import parser as camel_case
from rest_framework import exceptions, parsers, serializers, views

from common import SECRET, brief, raises, sent
from skill_errors import to_envelope
from skill_errors._adapters.django.forms import CodedMessages
from skill_errors.django import validation_error


def error(response):
    return response.json()["error"]


class Line(serializers.Serializer):
    quantity = serializers.IntegerField(min_value=1)

    def validate(self, line):
        raise serializers.ValidationError("Out of stock")


class Order(serializers.Serializer):
    lines = Line(many=True)
    tags = serializers.ListField(child=serializers.IntegerField())
    sizes = serializers.DictField(child=serializers.BooleanField())
    token = serializers.ChoiceField(["a"])
    pin = serializers.ChoiceField(["a"], style={"input_type": "password"})
    name = serializers.CharField()

    def validate_name(self, name):
        raise serializers.ValidationError("Taken")


def details(check, method="POST", view=None, middleware=(), **request):
    def post(self, request):
        check(request)

    api = type("View", (views.APIView,), {"get": post, "post": post, **(view or {})})
    site = sites.django_site(
        [path("run", api.as_view())], middleware=[sites.MIDDLEWARE, *middleware]
    )
    response = site.request(method, "/run", **request)
    assert (response.status_code, SECRET in response.text) == (400, False)
    return error(response)["details"]


def violations(serializer, source=lambda request: request.data, **request):
    def check(request):
        serializer(data=source(request)).is_valid(raise_exception=True)

    return details(check, **request)["violations"]


def located(listed):
    return [(v["field"], v["actual"], v.get("in")) for v in listed]


def serializer_of(**fields):
    return type("Made", (serializers.Serializer,), fields)


def quote(value):
    raise serializers.ValidationError(f"{value} is refused")


def test_a_serializers_errors_have_true_pointers():
    lines = [{"quantity": 0}, {}, "x", {"quantity": 1}]
    body = {
        "lines": lines,
        "tags": [1, "x"],
        "sizes": {"a/b": 7},
        "token": SECRET,
        "pin": SECRET + "2",
        "name": "a",
    }
    assert brief(violations(Order, json=body)) == [
        ("/lines/0/quantity", "at least 1", 0),
        ("/lines/1/quantity", "integer", None),
        ("/lines/2", "object", "x"),
        ("/lines/3", "object (see message)", "object"),
        ("/tags/1", "integer", "x"),
        ("/sizes/a~1b", "boolean", 7),
        ("/token", "one of: a", "[redacted]"),
        ("/pin", "one of: a", "[redacted]"),
        ("/name", "string (see message)", "a"),
    ]


def test_serializers_on_lists_forms_and_queries():
    assert brief(violations(lambda data: Line(data=data, many=True), json=[{}])) == [
        ("/0/quantity", "integer", None)
    ]
    assert brief(violations(Line, data={"quantity": "x"})) == [("/quantity", "integer", "x")]


def query_dict(request):
    return request.query_params.dict()


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("source", [lambda r: r.query_params, lambda r: r.GET.copy(), query_dict])
def test_a_serializer_that_is_given_the_query(method, source):
    listed = violations(Line, source, method=method, params={"quantity": "x"})
    assert located(listed) == [("/quantity", "x", "query")]


def test_the_query_is_told_from_a_body_that_is_like_it():
    same = {"quantity": "x"}
    assert located(violations(Line, params=same, json=same)) == [("/quantity", "x", None)]
    inner = violations(Line, lambda r: r.data["a"], params={"quantity": 1}, json={"a": same})
    assert located(inner) == [("/quantity", "x", None)]
    assert located(violations(Line, method="GET")) == [("/quantity", None, None)]
    assert located(violations(Line, json={})) == [("/quantity", None, None)]
    assert located(violations(Line, query_dict, method="GET")) == [("/quantity", None, "query")]
    assert located(violations(Line, lambda _: same, method="GET")) == [("/quantity", "x", None)]


class Row(models.Model):
    class Meta:
        app_label = "violations"


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_django_filter_blames_the_query(method):
    class View:
        filterset_fields = ["id"]

    def check(request):
        filters.DjangoFilterBackend().filter_queryset(request, Row.objects.all(), View())

    listed = details(check, method, params={"id": "abc"})["violations"]
    assert located(listed) == [("/id", "abc", "query")]


class Account(serializers.Serializer):
    count = serializers.IntegerField()
    word = serializers.CharField(style={"input_type": "password"}, validators=[quote])


def test_nested_form_data_gives_what_json_does():
    order = serializer_of(
        lines=Account(many=True),
        main=Account(),
        tags=serializers.ListField(child=serializers.IntegerField()),
    )
    line = {"count": "few", "word": SECRET}
    body = {"lines": [line], "main": line, "tags": ["1", "x"]}
    form = {f"{prefix}{name}": v for prefix in ("lines[0]", "main.") for name, v in line.items()}
    form |= {"tags": ["1", "x"]}
    listed = violations(order, data=form, files={"file": b""})
    assert listed == violations(order, json=body)
    assert [v["actual"] for v in listed] == ["few", "[redacted]", "few", "[redacted]", "x"]
    many = violations(lambda data: Account(data=data, many=True), data={"[0]count": "few"})
    assert located(many) == [("/0/count", "few", None), ("/0/word", None, None)]


Booking = serializer_of(
    guest_count=serializers.IntegerField(),
    room_list=serializer_of(bed_count=serializers.IntegerField())(many=True),
)
CAMEL = {"parser_classes": [camel_case.CamelCaseJSONParser, parsers.FormParser]}


def test_pointers_keep_the_callers_camel_case():
    body = {"guestCount": "many", "roomList": [{}]}
    assert located(violations(Booking, view=CAMEL, json=body)) == [
        ("/guestCount", "many", None),
        ("/roomList/0/bedCount", None, None),
    ]
    form = {"parser_classes": [camel_case.CamelCaseMultiPartParser]}
    listed = violations(Booking, view=form, data={"guestCount": "many"}, files={"file": b""})
    assert listed[0]["field"] == "/guestCount"
    assert violations(Booking, view=CAMEL, data={"guest_count": "a"})[0]["field"] == "/guest_count"


def test_a_key_that_came_in_snake_case_stays_so():
    def data(request):
        return request.body and request.data  # in DRF 3.16, parsing uses the body up

    listed = violations(Booking, data, view=CAMEL, json={"guest_count": "many"})
    assert [v["field"] for v in listed] == ["/guest_count", "/roomList"]


def test_the_query_keeps_its_camel_case():
    middleware = ["djangorestframework_camel_case.middleware.CamelCaseMiddleWare"]
    listed = violations(Booking, query_dict, middleware=middleware, params={"guestCount": "many"})
    assert located(listed) == [("/guestCount", "many", "query"), ("/roomList", None, "query")]


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        (serializers.CharField(), "", "length of at least 1"),
        (serializers.EmailField(), "a", "string (email format)"),
        (serializers.DateField(), "2024-13-45", "string (date format)"),
        (serializers.DecimalField(2, 0), 123, "number of at most 2 digits"),
        (serializers.IntegerField(max_value=1), 2, "at most 1"),
        (serializers.IntegerField(validators=[quote]), 2, "integer (see message)"),
        (serializers.IntegerField(), None, "integer"),
        (serializers.ChoiceField(["a, b", "c"]), "a", 'one of: "a, b", "c"'),
    ],
)
def test_what_each_field_expects(field, value, expected):
    listed = violations(serializer_of(x=field), json={"x": value})
    assert brief(listed) == [("/x", expected, value)]


def test_rows_and_files_are_not_listed_as_choices(tmp_path):
    (tmp_path / SECRET).touch()
    rows = Row.objects.all()  # there is no such table, so reading it would be a crash
    related = serializer_of(
        one=serializers.PrimaryKeyRelatedField(queryset=rows),
        many=serializers.SlugRelatedField("id", queryset=rows, many=True),
        file=serializers.FilePathField(tmp_path),
    )
    listed = violations(related, json={"one": True, "many": 1})
    assert [v["expected"] for v in listed] == ["valid value (see message)", "array", "any value"]

    class Form(forms.Form):
        one = forms.ModelChoiceField(rows)
        many = forms.ModelMultipleChoiceField(rows)
        filtered = filters.ModelChoiceFilter(queryset=rows).field

    form = Form({"one": "a", "filtered": "a"})
    assert [v.expected for v in validation_error(form).violations] == ["any value"] * 3


def test_a_long_key_is_not_repeated_and_violations_past_the_limit_are_only_counted(monkeypatch):
    made, texts = [], CodedMessages.texts
    monkeypatch.setattr(CodedMessages, "texts", lambda *a: made.append(1) or texts(*a))
    items = serializers.ListField(child=serializers.ChoiceField(["a"]))
    body = {"x": {"k" * 400_000: list(range(5000))}}

    def check(request):
        serializer_of(x=serializers.DictField(child=items))(data=request.data).is_valid(
            raise_exception=True
        )

    found = details(check, json=body)
    assert (found["total"], found["violations"][0]["field"], len(made)) == (5000, "/x", 1000)


def test_many_passwords_with_one_prefix_are_all_taken_out():
    words = [SECRET + "x" * n for n in range(600)]
    order = serializer_of(lines=Account(many=True))
    listed = violations(order, json={"lines": [{"count": 1, "word": word} for word in words]})
    assert [v["message"] for v in listed[:400]] == ["[redacted] is refused"] * 400


@pytest.mark.parametrize(
    ("detail", "expected"), [("Bad", ("", "object")), ({"a": {"b": "Bad"}}, ("/a/b", 1))]
)
def test_a_validation_error_raised_by_hand(detail, expected):
    response = drf_site(raises(exceptions.ValidationError(detail))).post(json={"a": {"b": 1}})
    (violation,) = error(response)["details"]["violations"]
    assert (violation["field"], violation["actual"], violation["message"]) == (*expected, "Bad")


def test_errors_below_a_scalar_are_put_at_that_scalar():
    found = details(raises(exceptions.ValidationError({"a": {"b": "Bad"}})), json={"a": "xyz"})
    assert located(found["violations"]) == [("/a", "xyz", None)]


def test_a_body_that_cannot_be_parsed_does_not_hide_an_error_raised_by_hand():
    request = {"content": b"{", "headers": {"Content-Type": "application/json"}}
    found = details(raises(exceptions.ValidationError({"a": "Bad"})), **request)
    assert located(found["violations"]) == [("/a", None, None)]


class SignUp(forms.Form):
    age = forms.IntegerField(min_value=18)
    count = forms.IntegerField()
    plan = forms.ChoiceField(choices=[("a", "A"), ("Group", [("b", "B")])])
    name = forms.CharField()
    pin = forms.CharField(min_length=99, widget=forms.PasswordInput)

    def clean(self):
        raise django_exceptions.ValidationError(f"{self.data['p-pin']} is too weak")


def test_a_forms_errors_become_violations():
    form = SignUp({"p-age": "3", "p-count": "x", "p-plan": "c", "p-pin": SECRET}, prefix="p")
    violations = sent(validation_error(form))["details"]["violations"]
    assert brief(violations) == [
        ("/p-age", "at least 18", "3"),
        ("/p-count", "integer", "x"),
        ("/p-plan", "one of: a, b", "c"),
        ("/p-name", "string", None),
        ("/p-pin", "length of at least 99", "[redacted]"),
        ("", "object (see message)", "object"),
    ]
    assert (
        violations[-2]["message"]
        == "Ensure this value has at least 99 characters (it has [redacted])."
    )
    assert violations[-1]["message"] == "[redacted] is too weak"


def test_djangos_validation_error_is_a_crash_until_it_is_mapped():
    exc = django_exceptions.ValidationError({"a/b": ["Bad", "Worse"], "__all__": "Clash"})
    assert sites.SITES["django-wsgi-sync"](raises(exc)).post().status_code == 500
    mapped = {"exceptions": {django_exceptions.ValidationError: validation_error}}
    violations = error(sites.SITES["django-wsgi-sync"](raises(exc), **mapped).post())["details"][
        "violations"
    ]
    assert [(v["field"], v["message"]) for v in violations] == [
        ("/a~1b", "Bad"),
        ("/a~1b", "Worse"),
        ("", "Clash"),
    ]
    assert validation_error(exc, {"a/b": 1}).details["violations"][0]["actual"] == 1


@pytest.mark.parametrize(
    "detail", [{"a": {"password": "Bad"}}, {"a": {"password": ["Bad", "Worse"]}}]
)
def test_a_scalar_that_stands_where_a_secret_was_blamed_is_redacted(detail):
    found = details(raises(exceptions.ValidationError(detail)), json={"a": "xyz"})
    assert set(located(found["violations"])) == {("/a", "[redacted]", None)}


def test_a_password_with_several_faults_is_redacted_in_each():
    word = serializers.RegexField("^a", min_length=9, style={"input_type": "password"})
    listed = violations(serializer_of(word=word), json={"word": "xyz"})
    assert located(listed) == [("/word", "[redacted]", None)] * 2


def test_a_list_of_errors_that_is_raised_by_hand_follows_the_items():
    found = details(raises(exceptions.ValidationError([{}, {"a": "Bad"}])), json=[{}, {"a": 1}])
    assert located(found["violations"]) == [("/1/a", 1, None)]


def test_nested_errors_past_the_limit_are_each_counted():
    detail = {"a": ["Bad"] * 1000, "b": {"c": ["Bad", "Worse"], "d": "Bad"}}
    assert details(raises(exceptions.ValidationError(detail)), json={})["total"] == 1003


def test_fields_that_fail_in_the_same_words_keep_their_own_phrases():
    both = serializer_of(a=serializers.IntegerField(), b=serializers.BooleanField())
    assert [v["expected"] for v in violations(both, json={})] == ["integer", "boolean"]


def test_a_forms_password_is_redacted_whatever_its_name():
    class Login(forms.Form):
        word = forms.IntegerField(widget=forms.PasswordInput)

    assert validation_error(Login({"word": "abcd"})).violations[0].actual == "[redacted]"


LETTERS = RegexValidator("^[a-z]+$", "Only letters, not %(value)s")
NO_SPACE = RegexValidator(" ", "No spaces", code="space", inverse_match=True)


def expected_by_drf(field, data):
    return [v["expected"] for v in violations(serializer_of(x=field), json=data)]


def expected_by_form(field, data):
    form = type("Made", (forms.Form,), {"x": field})(data)
    return [v.expected for v in validation_error(form).violations]


@pytest.mark.parametrize(
    ("kinds", "expected_by"), [(serializers, expected_by_drf), (forms, expected_by_form)]
)
@pytest.mark.parametrize(
    ("kind", "options", "value", "expected"),
    [
        ("Regex", {"regex": r"^\d{5}$"}, "a", [r"string matching ^\d{5}$"]),
        ("Regex", {"regex": "^b"}, None, ["string matching ^b"]),
        ("Regex", {"regex": re.compile("^b", re.I)}, "a", ["string matching (?i)^b"]),
        ("Regex", {"regex": "(?i)^b"}, "a", ["string matching (?i)^b"]),
        (
            "Regex",
            {"regex": "^b", "error_messages": {"invalid": "No"}},
            "a",
            ["string matching ^b"],
        ),
        ("Regex", {"regex": "^a", "max_length": 1}, "aa", ["length of at most 1"]),
        ("Char", {"validators": [LETTERS, NO_SPACE]}, "1", ["string matching ^[a-z]+$"]),
        (
            "Char",
            {"validators": [LETTERS, NO_SPACE]},
            "a b",
            ["string matching ^[a-z]+$", "string not matching  "],
        ),
        ("Char", {"validators": [URLValidator()]}, "a", ["string (see message)"]),
        ("Email", {"validators": [RegexValidator("^a", "No")]}, "b@c.de", ["string matching ^a"]),
        ("Integer", {"validators": [RegexValidator("^1", "No")]}, "a", ["integer"]),
    ],
)
def test_a_pattern_is_given(kinds, expected_by, kind, options, value, expected):
    field = getattr(kinds, f"{kind}Field")(**options)
    assert expected_by(field, {} if value is None else {"x": value}) == expected


def test_a_slug_gives_its_pattern():
    (by_drf,) = expected_by_drf(serializers.SlugField(), {"x": "a b"})
    (by_form,) = expected_by_form(forms.SlugField(), {"x": "a b"})
    assert by_drf.startswith("string matching ^[-a-z")
    assert by_form.startswith("string matching ^[-a-z")


def test_a_model_form_gives_the_pattern_of_its_model():
    class Coupon(models.Model):
        word = models.CharField(max_length=9, validators=[LETTERS])

        class Meta:
            app_label = "patterns"

    form = forms.modelform_factory(Coupon, fields=["word"])({"word": "1"})
    assert validation_error(form).violations[0].expected == "string matching ^[a-z]+$"


def test_a_forms_empty_choice_is_not_offered():
    class Pick(forms.Form):
        plan = forms.ChoiceField(choices=[("", "Choose"), ("a", "A")])

    assert validation_error(Pick({"plan": "b"})).violations[0].expected == "one of: a"


@pytest.mark.parametrize("code", ["required", "blank"])
def test_a_field_that_a_model_misses_is_worded_as_any_missing_field(code):
    exc = django_exceptions.ValidationError({"a": django_exceptions.ValidationError("No", code)})
    assert validation_error(exc).violations[0].message == "Required field is missing"


def test_drfs_own_words_are_kept_beside_a_password_that_is_among_them():
    listed = violations(Line, json={"quantity": "x", "password": "integer"})
    assert listed[0]["message"] == "A valid integer is required."


def test_a_serializers_error_in_a_worker_has_its_fields_and_values():
    with pytest.raises(exceptions.ValidationError) as caught:
        Line(data={"quantity": "x"}).is_valid(raise_exception=True)
    listed = to_envelope(caught.value)["error"]["details"]["violations"]
    assert brief(listed) == [("/quantity", "integer", "x")]


@pytest.mark.parametrize(
    ("detail", "sent", "expected"),
    [
        ({"a": "Bad"}, {"params": {"a": "q"}, "json": {"a": "b"}}, ("/a", "b", None)),
        ("Bad", {"method": "GET", "params": {"a": "q"}}, ("", "object", None)),
    ],
)
def test_an_error_raised_by_hand_is_of_the_body_if_it_may_be(detail, sent, expected):
    found = details(raises(exceptions.ValidationError(detail)), **sent)
    assert located(found["violations"]) == [expected]


def test_a_serializer_that_is_given_the_querys_lists():
    tags = serializer_of(tags=serializers.ListField(child=serializers.IntegerField()))
    listed = violations(tags, lambda r: dict(r.query_params.lists()), params={"tags": ["1", "x"]})
    assert located(listed) == [("/tags", "x", "query")]


def test_lists_inside_the_items_of_a_form_are_followed():
    item = serializer_of(main=Line())
    order = serializer_of(items=item(many=True))
    listed = violations(order, data={"items[0]main.quantity": "x"})
    assert located(listed) == [("/items/0/main/quantity", "x", None)]


def test_a_query_key_that_came_in_snake_case_stays_so():
    middleware = ["djangorestframework_camel_case.middleware.CamelCaseMiddleWare"]
    listed = violations(Booking, query_dict, middleware=middleware, params={"guest_count": "many"})
    assert listed[0]["field"] == "/guest_count"


def test_a_list_that_may_not_be_empty():
    listed = violations(serializer_of(x=serializers.ListField(allow_empty=False)), json={"x": []})
    assert brief(listed) == [("/x", "length of at least 1", "array")]


def test_a_validators_message_may_quote_a_plain_value():
    listed = violations(
        serializer_of(x=serializers.CharField(validators=[quote])), json={"x": "abcd"}
    )
    assert listed[0]["message"] == "abcd is refused"


def test_a_limit_that_the_field_does_not_hold_is_left_to_the_message():
    exc = django_exceptions.ValidationError(
        {"a": django_exceptions.ValidationError("No", "min_value")}
    )
    assert validation_error(exc).violations[0].expected == "valid value (see message)"


def test_a_key_in_another_style_is_given_as_it_came():
    def data(request):
        return request.body and request.data

    listed = violations(
        serializer_of(guest_id=serializers.IntegerField()), data, view=CAMEL, json={"guestID": "a"}
    )
    assert located(listed) == [("/guestID", "a", None)]
