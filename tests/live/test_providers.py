"""The providers in integrations/."""

import subprocess
import sys

import httpx
import pytest
from openapi_spec_validator import validate as validate_document

import demo
from servers import serve
from skill_errors import validate_descriptor
from support import ENVELOPES

pytest.importorskip("starlette.middleware.body_limit", reason="the providers set max_body_size")


@pytest.fixture(scope="module")
def settings():
    with serve("uvicorn", "dictionary:app") as dictionary:
        yield demo.settings(dictionary)


def test_the_demo_provokes_every_code_and_recovers():
    output = subprocess.check_output([sys.executable, demo.__file__], encoding="utf-8")
    for envelope in ENVELOPES:
        assert output.count(f'"code":"{envelope["error"]["code"]}"') == 4
    assert output.count("retry 1 in") == output.count("bonjour occup") == 4


@pytest.mark.parametrize(("server", "app"), demo.PROVIDERS)
def test_the_descriptor_leads_to_the_skill(server, app, settings):
    with serve(server, app, env=settings) as provider:
        descriptor = validate_descriptor(
            httpx.get(f"{provider.url}/skills/com.example.translate").content
        )
        body, headers = {"text": "Hello, dog!", "target": "es"}, {descriptor.auth.header: demo.KEY}
        assert httpx.post(descriptor.endpoint.url, json=body, headers=headers).json() == {
            "text": "hola, perro!"
        }


def test_the_fastapi_provider_does_what_its_document_says(settings, tmp_path):
    with serve("uvicorn", "fastapi_provider:app", env=settings) as provider:
        url = f"{provider.url}/openapi.json"
        validate_document(httpx.get(url).json())
        pytest.importorskip("schemathesis")
        checks = "not_a_server_error,status_code_conformance,content_type_conformance"
        checks += (
            ",response_headers_conformance,response_schema_conformance,negative_data_rejection"
        )
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            url,
            "--checks",
            checks,
            "--seed",
            "1",
        ]
        for parameters in ("", '[parameters]\nskill_id = "com.example.translate"'):
            (tmp_path / "schemathesis.toml").write_text(parameters)
            run = subprocess.run(
                [*command, "--max-examples", "100", "--header", f"X-API-Key: {demo.KEY}"],
                cwd=tmp_path,
                capture_output=True,
                encoding="utf-8",
            )
            assert (run.returncode, "passed" in run.stdout) == (0, True), run.stdout + run.stderr
