"""The providers in integrations/."""

import json
import os
import subprocess
import sys

import httpx
import pytest
from openapi_spec_validator import validate as validate_document

import demo
from common import ENVELOPES
from servers import INTEGRATIONS, serve

pytest.importorskip("starlette.middleware.body_limit", reason="the providers set max_body_size")


@pytest.fixture(scope="module")
def settings():
    with serve("uvicorn", "dictionary:app") as dictionary:
        yield demo.settings(dictionary)


def test_the_demo_provokes_every_code_and_recovers():
    output = subprocess.check_output([sys.executable, demo.__file__], encoding="utf-8")
    output = output.replace("INVOCATION_TIMEOUT", "EXECUTION_TIMEOUT")  # the providers' edition
    for envelope in ENVELOPES:
        assert output.count(f'"code":"{envelope["error"]["code"]}"') == 4
    assert output.count("retry 1 in") == output.count("bonjour occup") == 4


@pytest.mark.parametrize(("server", "app"), demo.PROVIDERS)
def test_the_consumer_goes_from_the_descriptor_to_the_result(server, app, settings):
    def consume(key, inputs):
        url = f"{provider.url}/skills/com.example.translate"
        command = [sys.executable, INTEGRATIONS / "consumer.py", url, key, json.dumps(inputs)]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    with serve(server, app, env=settings) as provider:
        output = json.loads(consume(demo.KEY, {"text": "Hello, dog!", "target": "es"}).stdout)
        assert output == {"text": "hola, perro!"}
        assert consume("wrong", {"text": "hello"}).stderr.startswith("AUTH_REQUIRED")
        assert "/inputs/target" in consume(demo.KEY, {"text": "hello", "target": "de"}).stderr


def test_a_missing_key_is_named():
    command = [sys.executable, INTEGRATIONS / "flask_provider.py"]
    run = subprocess.run(command, env=os.environ | {"TRANSLATE_API_KEY": ""}, capture_output=True)
    assert run.stderr.startswith(b"Set TRANSLATE_API_KEY")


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
