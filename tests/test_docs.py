"""The code in the README and the docs runs, and does what the text says."""

import asyncio
import doctest
import json
import logging
import re

import pytest
from aiohttp.test_utils import TestClient, TestServer
from openapi_spec_validator import validate as validate_document

from sites import Site
from skill_errors import SkillValidationError
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _keep_logging(monkeypatch):
    monkeypatch.setattr("logging.root.handlers", [])
    monkeypatch.setattr(logging.getLogger("skill_errors"), "handlers", [])


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run(page):
    """Run a page's blocks in order. Give the names that they define."""
    names = {"__name__": __name__}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
            names = test.globs
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs_and_the_links_lead_somewhere(page):
    run(page)
    for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


def test_the_readmes_response_is_what_is_sent():
    names = run(PAGES[0])
    response = Site(names["app"]).post("/invoke")
    headers = "".join(f"{name}: {value}\n" for name, value in response.headers.items())
    shown = (
        f"HTTP/1.1 {response.status_code} {response.reason_phrase}\n{headers}\n{response.text}\n"
    )
    assert ("http", shown) in blocks(PAGES[0])
    with pytest.raises(SkillValidationError):
        names["translate"](b"{}")


@pytest.mark.parametrize("name", ["ninja_document", "drf_document"])
def test_the_django_documents_are_valid(name):
    validate_document(json.loads(json.dumps(run(ROOT / "docs" / "openapi.md")[name])))


def test_the_example_adapter_works():
    async def get(app):
        async with TestClient(TestServer(app)) as client:
            return await (await client.get("/skills/x")).json(), await (
                await client.get("/x")
            ).text()

    inside, outside = asyncio.run(get(run(ROOT / "docs" / "adapters.md")["app"]))
    assert (inside["error"]["code"], outside) == ("SKILL_NOT_FOUND", "404: Not Found")
