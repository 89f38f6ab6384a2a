import pytest
from django import forms
from django.core import exceptions as django_exceptions

import sites
from sites import drf_site

# isort: split
from rest_framework import exceptions, serializers

from skill_errors.django import validation_error
from support import SECRET, brief, raises, sent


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


def violations(serializer, source="data", **request):
    def post(self, request):
        serializer(data=getattr(request, source)).is_valid(raise_exception=True)

    response = drf_site(post).post(**request)
    assert (response.status_code, SECRET in response.text) == (400, False)
    return error(response)["details"]["violations"]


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
    (violation,) = violations(Line, "query_params", params={"quantity": "x"})
    assert (violation["field"], violation["actual"], violation["in"]) == ("/quantity", "x", "query")


@pytest.mark.parametrize(
    ("detail", "expected"), [("Bad", ("", "object")), ({"a": {"b": "Bad"}}, ("/a/b", 1))]
)
def test_a_validation_error_raised_by_hand(detail, expected):
    response = drf_site(raises(exceptions.ValidationError(detail))).post(json={"a": {"b": 1}})
    (violation,) = error(response)["details"]["violations"]
    assert (violation["field"], violation["actual"], violation["message"]) == (*expected, "Bad")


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
