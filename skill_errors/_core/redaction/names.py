"""The names, locations and schemas whose values are secret, whatever their form."""

import re
from collections.abc import Mapping
from functools import lru_cache

SECRET_LOCATIONS = ("header", "cookie")

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[^A-Za-z]+")
_SECRET_NAME = re.compile(
    r"""
    # These make a name secret wherever they stand.
      ( pass\ ?(word|phrase|code) | passwd | secret | credential | mnemonic
      | \b(pwd | pw | [th]?otp | cvv | cvc | csc | ssn | jwt | iban | dsn | psk)
      | social\ ?security | security\ ?answer | (seed|recovery)\ ?phrase
      | (card | \bcc | account | passport | identity | licen[cs]e | insurance)\ ?(number|num|no)
      | \b(national | tax(payer)?)\ ?(id|number)
      | conn(ection)?\ ?str(ing)? | \b(database|db)\ ?ur[il]
      ) s?\b
    # These do so only at its end, because `token_url` and `api_key_id` are not secret.
    | ( token | authorization | bearer | cookies? | signatures? | \b(pass | pins? | pan | sig | sid)
      | (basic|http|proxy)\ ?auth | (credit|debit)\ ?card | sess(ion)?\ ?ids? | session
      | (access | refresh | auth | api | bearer | session | id)\ ?tokens
      | ( api | access | private | priv | signing | encryption | decryption | master | session
        | auth | licen[cs]e | subscription | account | client | app | consumer | service | shared
        | hmac | ssh | aes | recovery
        )\ ?keys?
      | ( one\ ?time | verification | confirmation | security | recovery | backup | reset | access
        | auth(orization|entication)? | \b(m?fa | sms | pin) | factor
        )\ ?codes?
      )
      (\ ?(value | string | text | hash | data | header | number | pem))?$
    # These do so only alone. A form's `confirm` repeats its password.
    | ^(card | cc | confirm(ation)?)$
    """,
    re.VERBOSE,
)


def marks_secret(keywords: Mapping[str, object]) -> bool:
    """Return whether a JSON Schema is for a secret. pydantic gives a `SecretStr` both marks."""
    return bool(keywords.get("writeOnly")) or keywords.get("format") == "password"


def is_secret_name(name: object) -> bool:
    """Return True for names such as `accessToken` and `X-Api-Key`, but not for `token_url`."""
    if not isinstance(name, str):
        return False
    if len(name) > 1000:
        return True  # not worth searching, nor keeping in the cache
    # An object may have thousands of ids as its keys, such as `user-17` or a UUID.
    is_id = len(name) > 15 and not name.strip("0123456789abcdef-")
    return not is_id and _is_secret_name(name.rstrip("0123456789"))


@lru_cache(maxsize=2048)
def _is_secret_name(name: str) -> bool:
    spaced = _WORD_BREAK.sub(" ", name).strip().lower()
    return bool(_SECRET_NAME.search(spaced) or _SECRET_NAME.search(name.lower()))
