"""Validators that quote a secret in pieces, and secrets inside a command."""

import pytest

from skill_errors import Violation

# name: (the field, its value, the message, the message as it is sent)
CASES = {
    "a secret that is split": (
        "credentials",
        "robert:Zebra99pw:x",
        "Expected 2 parts, got ['robert', 'Zebra99pw', 'x']",
        "Expected 2 parts, got ['[redacted]', '[redacted]', 'x']",
    ),
    "the middle of a secret": (
        "credentials",
        "bob:Zebra99pw:x",
        "Zebra99pw is too weak",
        "[redacted] is too weak",
    ),
    "a card's groups": (
        "card_number",
        "4111 2222 3333 1234",
        "['4111', '2222', '3333', '1234'] fails",
        "['[redacted]', '[redacted]', '[redacted]', '[redacted]'] fails",
    ),
    "a pre-shared key": ("wifi_psk", "Blueberry11", "Bad Blueberry11", "Bad [redacted]"),
    "basic auth": ("basic_auth", "admin:Grapefruit9", "Bad admin:Grapefruit9", "Bad [redacted]"),
    "an option": ("run", "up --password kiwi", "Bad up --password kiwi", "Bad [redacted]"),
    "curl's user": ("run", "curl -u me:Kiwi80", "Bad curl -u me:Kiwi80", "Bad [redacted]"),
    "a list of arguments": (
        "args",
        ["--password", "Kiwifruit78"],
        "Bad ['--password', 'Kiwifruit78']",
        "Bad ['--password', '[redacted]']",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_secret_is_taken_out(case):
    name, value, message, sent = CASES[case]
    violation = Violation(f"/{name}", "valid value", value, message).to_dict()
    assert (violation["message"], violation["actual"] == value) == (sent, False)


@pytest.mark.parametrize(
    "text",
    [
        "Use ELBSecurityPolicy-TLS13-1-2-2021-06",
        "Use dedicated=gpu:NoSchedule",
        "docker run -u 1000:1000 --name web app",
    ],
)
def test_ordinary_text_stays(text):
    violation = Violation("/run", "valid value", text, f"Not {text}").to_dict()
    assert (violation["actual"], violation["message"]) == (text, f"Not {text}")
    assert Violation("/run", "valid value", 1, text).to_dict()["message"] == text


def test_a_message_may_name_a_secret_option_and_list_its_choices():
    message = "Pass --token instead, with one of ['read', 'write']"
    assert Violation("/token", "token", "read-abcd", message).to_dict()["message"] == message
