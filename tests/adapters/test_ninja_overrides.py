"""What an application changes on its NinjaAPI still counts with our line."""

import pytest
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.urls import path
from ninja import NinjaAPI, errors

import skill_errors.ninja
from sites import django_site, ninja_api


class OwnError(errors.ValidationError):
    pass


def mine(request, exc):
    return HttpResponse("mine")


def failing_api(exc, **options):
    api = ninja_api()

    @api.post("/run")
    def run(request):
        raise exc

    skill_errors.ninja.install(api, **options)
    return api


@pytest.mark.parametrize(("cls", "status"), [(OwnError, 200), (errors.ValidationError, 400)])
def test_a_subclass_may_make_a_validation_error_of_its_own(cls, status):
    class Api(NinjaAPI):
        def validation_error_from_error_contexts(self, error_contexts):
            return cls([])

    api = Api(urls_namespace=f"own-{status}")

    @api.post("/run")
    def run(request, count: int):
        pass

    api.add_exception_handler(OwnError, mine)
    skill_errors.ninja.install(api)
    response = django_site([path("", api.urls)]).post()
    assert (response.status_code, "/count" in response.text) == (status, status == 400)


def test_the_applications_handler_gets_ninjas_own_validation_error():
    def text(install):
        api = ninja_api()

        @api.post("/run")
        def run(request, count: int):
            pass

        install(api)
        api.add_exception_handler(errors.ValidationError, lambda _, exc: HttpResponse(repr(exc)))
        return django_site([path("", api.urls)]).post().text

    assert text(skill_errors.ninja.install) == text(lambda api: None)


def test_a_catch_all_that_is_added_after_our_line_gets_a_group_of_crashes():
    api = failing_api(ExceptionGroup("", [KeyError()]))
    api.add_exception_handler(Exception, mine)
    assert django_site([path("", api.urls)]).post().text == "mine"


def test_outside_paths_ninjas_debugger_keeps_djangos_exceptions():
    api = failing_api(PermissionDenied(), paths=[])
    site = django_site([path("", api.urls)], DEBUG=True, SKILL_ERRORS={"paths": []})
    assert site.post().text.startswith("Traceback")
