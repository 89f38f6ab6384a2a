"""From a descriptor to a result: python consumer.py URL KEY '{"text": "hi"}'"""

import json
import sys
import time
from typing import Any
from urllib.parse import quote

import httpx

from skill_errors import SkillError, validate_descriptor, validate_inputs
from skill_errors.client import RetryPolicy, raise_for_failure

CALLER = {"id": "ifay_example", "type": "ifay"}
READING = RetryPolicy(idempotent=True)  # fetching a document twice does no harm
INVOKING = RetryPolicy()  # this never repeats a call that may have run
MAX_POLLS = 60


def invoke(descriptor_url: str, key: str, inputs: dict[str, Any]) -> Any:
    """Return the skill's output, or raise a `SkillError` that says what to repair."""
    with httpx.Client(timeout=60) as http:
        descriptor = validate_descriptor(READING.call(lambda: http.get(descriptor_url)).content)
        endpoint = descriptor.endpoint
        inputs = validate_inputs(descriptor, inputs)
        call = {"caller": CALLER, "skill_id": descriptor.id, "inputs": inputs}
        http.headers[descriptor.auth.header or "X-API-Key"] = key
        state = INVOKING.call(lambda: http.request(endpoint.method, endpoint.url, json=call)).json()
        for _ in range(MAX_POLLS):
            raise_for_failure(state)
            if state["status"] == "completed":
                return state.get("output")
            time.sleep(1)
            url = str(endpoint.status_url).replace("{execution_id}", quote(state["execution_id"]))
            try:
                state = READING.call(lambda url=url: http.get(url)).json()
            except SkillError:  # the poll failed, which is no reason to start the skill again
                break
    raise TimeoutError(f"execution {state['execution_id']} may still be running")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        print(json.dumps(invoke(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))))
    except SkillError as error:
        sys.exit(f"{error.code}: {error}")
