"""Under `paths` the caller gets the envelope, and outside it the application is as it was."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass

import flask
import pytest
from django.core import mail
from django.core.signals import got_request_exception
from django.db import connection

from common import raises
from shops import FORBIDDEN, SHOPS, DatabaseDownError, DeclinedError, OutOfStockError, Shop
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    SkillNotFoundError,
    VersionIncompatibleError,
)

MAPPED = {OutOfStockError: SkillNotFoundError, DatabaseDownError: EndpointUnreachableError}
OPTIONS = {"paths": ["/skills"], "exceptions": MAPPED}
ON_DJANGO = ("django", "drf", "ninja")
# These choose a handler by the exception's class. Django and DRF have no such handlers.
BY_CLASS = [name for name in SHOPS if name not in ("django", "drf")]
RUN = ("POST", "run?count=1")

# name: (the request, the class that the view raises, the envelope's code under `paths`)
FAILURES = {
    "unknown URL": (("POST", "nowhere"), None, "SKILL_NOT_FOUND"),
    "wrong method": (("PUT", "run"), None, "METHOD_NOT_ALLOWED"),
    "bad input": (("POST", "run?count=x"), None, "VALIDATION_ERROR"),
    "refusal": (RUN, FORBIDDEN, "PERMISSION_DENIED"),
    "crash": (RUN, KeyError, "INTERNAL_ERROR"),
    "group of crashes": (RUN, lambda: ExceptionGroup("", [KeyError()]), "INTERNAL_ERROR"),
    "mapped": (RUN, DatabaseDownError, "ENDPOINT_UNREACHABLE"),
    "mapped and handled": (RUN, OutOfStockError, "SKILL_NOT_FOUND"),
    "handled": (RUN, DeclinedError, None),
    "protocol error": (RUN, AuthRequiredError, "AUTH_REQUIRED"),
}
ENVELOPED = [name for name, (_, _, code) in FAILURES.items() if code]


@dataclass
class Outcome:
    """All that one request did."""

    status: int
    headers: dict
    text: str
    code: str | None
    ran: list
    records: list
    signals: int
    emails: list
    rows: list

    def logged_by_us(self):
        return [message for name, _, message, _ in self.records if name == "skill_errors"]


@pytest.fixture
def visit(caplog, monkeypatch):
    """Give a function that builds a shop, sends it one failing request, and returns the outcome."""

    def visit(name, area, failure, options, **keywords):
        (method, url), make_exc, _ = FAILURES[failure]
        make_exc = FORBIDDEN[name.partition("-")[0]] if make_exc is FORBIDDEN else make_exc
        shop, signals = Shop(raises(make_exc and make_exc()), options, **keywords), []

        def note_signal(*_, **__):
            signals.append(True)

        caplog.clear()
        mail.outbox = []
        monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", name in ON_DJANGO)
        connection.cursor().execute("DELETE FROM writes")
        with ExitStack() as stack:
            stack.enter_context(flask.got_request_exception.connected_to(note_signal))
            got_request_exception.connect(note_signal)
            stack.callback(got_request_exception.disconnect, note_signal)
            response = SHOPS[name](shop).request(method, f"/{area}/{url}")
        is_envelope = response.text.startswith('{"error":')
        return Outcome(
            response.status_code,
            dict(response.headers),
            response.text,
            response.json()["error"]["code"] if is_envelope else None,
            shop.ran,
            [
                (record.name, record.levelname, record.getMessage(), (record.exc_info or [0])[0])
                for record in caplog.records
                if record.levelno >= logging.WARNING
            ],
            len(signals),
            [message.subject for message in mail.outbox],
            [who for (who,) in connection.cursor().execute("SELECT who FROM writes")],
        )

    connection.cursor().execute("CREATE TABLE writes (who)")
    yield visit
    connection.cursor().execute("DROP TABLE writes")
    connection.close()


@pytest.mark.parametrize("keywords", [{}, {"ours_first": True}, {"has_handlers": False}], ids=str)
@pytest.mark.parametrize("failure", [name for name in FAILURES if name != "protocol error"])
@pytest.mark.parametrize("name", SHOPS)
def test_outside_paths_the_shop_is_as_it_was(visit, name, failure, keywords):
    bare = visit(name, "shop", failure, None, **keywords)
    assert bare.status >= 400
    assert visit(name, "shop", failure, OPTIONS, **keywords) == bare


@pytest.mark.parametrize("ours_first", [False, True])
@pytest.mark.parametrize("failure", ENVELOPED)
@pytest.mark.parametrize("name", SHOPS)
def test_under_paths_the_caller_gets_the_envelope(visit, name, failure, ours_first):
    reported = []
    options = OPTIONS | {"on_error": lambda error, *_: reported.append(error.code)}
    outcome = visit(name, "skills", failure, options, ours_first=ours_first)
    expected = visit(name, "skills", failure, OPTIONS, has_handlers=False)
    assert (outcome.code, reported) == (FAILURES[failure][2], [FAILURES[failure][2]])
    assert outcome.status == expected.status
    assert outcome.text == expected.text or "error_id" in expected.text
    assert "view" not in outcome.rows
    assert len(outcome.logged_by_us()) == ("error_id" in outcome.text)


@pytest.mark.parametrize("failure", ["unknown URL", "bad input", "refusal", "crash"])
@pytest.mark.parametrize("name", SHOPS)
def test_under_paths_a_site_wide_handler_still_runs(visit, name, failure):
    bare = visit(name, "skills", failure, None)
    assert visit(name, "skills", failure, OPTIONS).ran == bare.ran


@pytest.mark.parametrize("name", BY_CLASS)
def test_the_handler_of_a_mapped_class_runs_but_a_catch_all_is_not_told_of_one(visit, name):
    assert visit(name, "skills", "mapped and handled", OPTIONS).ran == ["stock"]
    assert visit(name, "skills", "mapped", OPTIONS).ran == []


@pytest.mark.parametrize("name", BY_CLASS)
def test_under_paths_a_handler_for_another_class_answers(visit, name):
    assert visit(name, "skills", "handled", OPTIONS) == visit(name, "skills", "handled", None)


@pytest.mark.parametrize("area", ["shop", "skills"])
@pytest.mark.parametrize("name", SHOPS)
def test_a_raised_error_is_an_envelope_everywhere_and_no_crash(visit, name, area):
    outcome = visit(name, area, "protocol error", OPTIONS)
    assert (outcome.code, outcome.ran, outcome.signals) == ("AUTH_REQUIRED", [], 0)
    assert outcome.rows == []


@pytest.mark.parametrize("name", SHOPS)
def test_the_traceback_of_a_crash_that_a_handler_took_is_logged_once(visit, name):
    records = visit(name, "skills", "crash", OPTIONS).records
    printed = [logger for logger, _, _, cls in records if cls and logger != "django.request"]
    assert len(printed) == (0 if name.startswith(("starlette", "fastapi")) else 1)  # the server's


def test_a_crash_that_a_ninja_handler_took_still_emails_admins(visit):
    bare = visit("ninja", "skills", "crash", None)
    assert visit("ninja", "skills", "crash", OPTIONS).emails == bare.emails != []


def raise_again(exc):
    raise exc


@pytest.mark.parametrize("in_handler", [raises(OSError()), raise_again], ids=["fails", "re-raises"])
@pytest.mark.parametrize("failure", ["refusal", "crash", "mapped and handled"])
@pytest.mark.parametrize("name", BY_CLASS)
def test_the_envelope_is_sent_even_if_the_handler_raises(visit, name, failure, in_handler):
    outcome = visit(name, "skills", failure, OPTIONS, in_handler=in_handler)
    assert outcome.code == FAILURES[failure][2]
    assert any(cls is OSError for *_, cls in outcome.records) == (in_handler is not raise_again)


def test_the_envelope_is_sent_even_if_djangos_handler500_raises(visit):
    outcome = visit("django", "skills", "crash", OPTIONS, in_handler=raises(OSError()))
    assert (outcome.code, outcome.ran, outcome.signals) == ("INTERNAL_ERROR", ["crash"], 1)
    with pytest.raises(OSError):
        visit("django", "shop", "crash", OPTIONS, in_handler=raises(OSError()))


@pytest.mark.parametrize("name", ["flask", "ninja"])
def test_a_crash_that_the_catch_all_raises_again_is_signalled(visit, name):
    assert visit(name, "skills", "crash", OPTIONS, in_handler=raise_again).signals == 1


@pytest.mark.parametrize("name", BY_CLASS)
def test_a_site_wide_handler_may_raise_the_error_to_send(visit, name):
    outcome = visit(
        name, "skills", "refusal", OPTIONS, in_handler=raises(VersionIncompatibleError())
    )
    assert (outcome.code, outcome.logged_by_us()) == ("VERSION_INCOMPATIBLE", [])


@pytest.mark.parametrize("failure", ["refusal", "crash", "mapped and handled", "handled"])
@pytest.mark.parametrize("name", BY_CLASS)
def test_without_paths_the_handlers_answer(visit, name, failure):
    bare = visit(name, "skills", failure, None)
    outcome = visit(name, "skills", failure, {"exceptions": MAPPED})
    assert (outcome.text, outcome.ran, outcome.rows) == (bare.text, bare.ran, bare.rows)


@pytest.mark.parametrize("failure", ["refusal", "crash"])
@pytest.mark.parametrize("name", BY_CLASS)
def test_without_paths_one_warning_says_to_give_it(visit, name, failure):
    (warning,) = visit(name, "skills", failure, {}).logged_by_us()
    assert ("`paths`" in warning, ": shops." in warning) == (True, True)
    quiet = visit(name, "skills", "refusal", {}, has_handlers=False)
    assert quiet.logged_by_us() == []
