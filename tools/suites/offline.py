"""Skips a test just before it would look up, or send to, any host but this one.

Each suite's environment imports this as Python starts, so it also binds the tests' subprocesses.
"""

import ipaddress
import socket
import sys

LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")


def require_loopback(host):
    if isinstance(host, bytes):
        host = host.decode()
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host in (None, "", "localhost")
    if not is_loopback:
        from unittest import SkipTest  # pytest knows it too

        raise SkipTest(f"it would reach {host}")


def check_look_up(event, arguments):
    if event in LOOK_UPS:
        require_loopback(arguments[0])
    elif event == "socket.getnameinfo":
        require_loopback(arguments[0][0])


def checked(method):
    """Wrap a socket's method. Its audit event would be too late, as it resolves the name first."""

    def call(self, *arguments):
        address = arguments[-1] if arguments else None
        if self.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
            require_loopback(address[0])
        return method(self, *arguments)

    return call


def install():
    sys.addaudithook(check_look_up)
    for name in ("bind", "connect", "connect_ex", "sendmsg", "sendto"):
        setattr(socket.socket, name, checked(getattr(socket.socket, name)))
    socket.getfqdn = lambda name="": name or "localhost"  # Django asks for it to write an email
