"""The work that every contender does: one 403 with details, and one request body."""

import json

from pydantic import BaseModel

from skill_errors import PermissionDeniedError, render

MESSAGE = "Insufficient permissions to invoke this skill"
OK = b'{"ok":true}'


def deny():
    raise PermissionDeniedError(required_scopes=["skill:invoke"], current_scopes=["skill:read"])


def details():
    return {"required_scopes": ["skill:invoke"], "current_scopes": ["skill:read"]}


READY = render(PermissionDeniedError(details=details())).body


class HandError(Exception):
    """What a provider would write without a library."""

    def __init__(self, status, code, message, details):
        self.status, self.code, self.message, self.details = status, code, message, details

    def envelope(self):
        return {"error": {"code": self.code, "message": self.message, "details": self.details}}


def deny_by_hand():
    raise HandError(403, "PERMISSION_DENIED", MESSAGE, details())


def crash():
    raise ZeroDivisionError


NO_STORE = {"Cache-Control": "no-store"}


class Line(BaseModel):
    sku: str
    quantity: int


class Order(BaseModel):
    customer: str
    lines: list[Line]


def order(lines, quantity):
    """An order whose lines all have `quantity`, or, for a text, each a different wrong value."""

    def value(n):
        wrong = (f"many-{n}", f"about {n} of them", n + 0.5, [n], f"{n} boxes")
        return wrong[n % len(wrong)] if isinstance(quantity, str) else quantity

    listed = [{"sku": f"A-{n}", "quantity": value(n)} for n in range(lines)]
    return json.dumps({"customer": "c-1", "lines": listed}).encode()
