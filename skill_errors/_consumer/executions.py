"""Reading a failure from a document that came with a successful status."""

from collections.abc import Mapping

from skill_errors._clients.responses import mark_received, read_envelope
from skill_errors._core.repeat import Repeat, limit_repeat

_NOT_OBJECTS = (list, str, int, float, type(None))


def raise_for_failure(document: object) -> None:
    """Raise the error in an execution's status document, or in an event of a stream.

    It returns quietly unless the document has an `error`, or has ended as `failed` or `timeout`.

    Args:
        document: Parsed JSON.

    Raises:
        SkillError: The execution failed. It has `details.execution_id` if the document names
            one. Like any error from another service, it is not relayed to your own caller.
        TypeError: The document has not been parsed.
    """
    if not isinstance(document, Mapping):
        unparsed = isinstance(document, str) and document.lstrip().startswith('{"')
        if unparsed or not isinstance(document, _NOT_OBJECTS):
            raise TypeError("raise_for_failure takes parsed JSON, such as response.json()")
        return
    ending, member = document.get("status"), document.get("error")
    if not (member or ending in ("failed", "timeout")):
        return
    # An execution that gives no envelope tells us no more than a gateway's bare status would.
    error = read_envelope(document, 504 if ending == "timeout" else 500)
    text = member.get("message") if isinstance(member, Mapping) else member
    if text and isinstance(text, str):
        error.message, error.args = text, (text,)
    if ending in ("accepted", "running", "completed"):  # the error may be an earlier attempt's
        limit_repeat(error, Repeat.IF_IDEMPOTENT)
    if (execution_id := document.get("execution_id")) is not None:
        error.details["execution_id"] = execution_id
    mark_received(error, f"an execution ended as {'timeout' if ending == 'timeout' else 'failed'}")
    raise error
