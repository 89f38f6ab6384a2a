"""Which code goes with which HTTP status."""

from collections.abc import Collection

# The protocol's codes and their statuses, of which the first is the default.
ROWS = {
    "VALIDATION_ERROR": (400,),
    "AUTH_REQUIRED": (401,),
    "PERMISSION_DENIED": (403,),
    "SKILL_NOT_FOUND": (404,),
    "EXECUTION_TIMEOUT": (504, 408),
    "ENDPOINT_UNREACHABLE": (503, 502),
    "VERSION_INCOMPATIBLE": (422,),
    "INTERNAL_ERROR": (500,),
}

# http.HTTPStatus will not do: its names change between Python versions.
_REGISTERED = {
    402: "PAYMENT_REQUIRED",
    405: "METHOD_NOT_ALLOWED",
    406: "NOT_ACCEPTABLE",
    407: "PROXY_AUTHENTICATION_REQUIRED",
    409: "CONFLICT",
    410: "GONE",
    411: "LENGTH_REQUIRED",
    412: "PRECONDITION_FAILED",
    413: "CONTENT_TOO_LARGE",
    414: "URI_TOO_LONG",
    415: "UNSUPPORTED_MEDIA_TYPE",
    416: "RANGE_NOT_SATISFIABLE",
    417: "EXPECTATION_FAILED",
    421: "MISDIRECTED_REQUEST",
    423: "LOCKED",
    424: "FAILED_DEPENDENCY",
    425: "TOO_EARLY",
    426: "UPGRADE_REQUIRED",
    428: "PRECONDITION_REQUIRED",
    429: "TOO_MANY_REQUESTS",
    431: "REQUEST_HEADER_FIELDS_TOO_LARGE",
    451: "UNAVAILABLE_FOR_LEGAL_REASONS",
    501: "NOT_IMPLEMENTED",
    505: "HTTP_VERSION_NOT_SUPPORTED",
    506: "VARIANT_ALSO_NEGOTIATES",
    507: "INSUFFICIENT_STORAGE",
    508: "LOOP_DETECTED",
    510: "NOT_EXTENDED",
    511: "NETWORK_AUTHENTICATION_REQUIRED",
}

_CODES = (
    _REGISTERED
    | {status: code for code, row in ROWS.items() for status in row}
    | {422: "VALIDATION_ERROR"}  # without an envelope, 422 says nothing about versions
)

EDITIONS: dict[str, dict[str, str]] = {
    "blueprint": {},
    "ssp-1.0": {"EXECUTION_TIMEOUT": "INVOCATION_TIMEOUT"},
}


def code_for(status: int) -> str:
    """Return the code for a status that came without one."""
    return _CODES.get(status) or f"HTTP_{status}"


def status_for(code: str) -> int:
    """Return the lowest status that has this code, or else 500."""
    return next((status for status in range(400, 600) if code_for(status) == code), 500)


def check_status(class_name: str, code: str, status: object, allowed: Collection[int]) -> None:
    """Raise unless an error's status is one of those that its code allows."""
    if not isinstance(status, int) or status not in allowed:
        choices = "from 400 to 599" if len(allowed) > 2 else " or ".join(map(str, allowed))
        raise ValueError(
            f"{class_name}: the status of {code} must be {choices}, not {status!r}. "
            "For another status, subclass SkillError and set both `code` and `status`."
        )


def message_for(code: str) -> str:
    """Return a code's default message: QUOTA_EXCEEDED is "Quota exceeded"."""
    return code.replace("_", " ").capitalize().replace("Http ", "HTTP ").replace("Uri ", "URI ")


def renamed_codes(edition: str) -> dict[str, str]:
    """Return the codes that an edition spells differently."""
    if edition not in EDITIONS:
        raise ValueError(f"edition must be one of {list(EDITIONS)}, not {edition!r}")
    return EDITIONS[edition]
