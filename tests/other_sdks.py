"""SDKs that the library does not know, each of which makes one POST to a loopback server."""

import itertools

import github
import ollama
import slack_sdk
import stripe
import twilio.rest
from azure.core import PipelineClient
from azure.core.rest import HttpRequest

_serial = itertools.count()
stripe.enable_telemetry = False  # or it writes a file into the home directory


def with_stripe(url):
    client = stripe.StripeClient("dummy", base_addresses={"api": url}, max_network_retries=0)
    client.v1.charges.create({"amount": 500})


def with_twilio(url):
    client = twilio.rest.Client("AC0", "dummy")
    client.api.base_url = url
    client.messages.create(to="+15005550006", from_="+15005550006", body="hello")


def with_slack(url):
    slack_sdk.WebClient("dummy", base_url=f"{url}/", retry_handlers=[]).api_test()


def with_github(url):
    with github.Github(base_url=url, retry=None) as client:
        client.get_user().create_repo("example")


def with_ollama(url):
    ollama.Client(host=url).generate(model="m", prompt="hello")


def with_azure(url):
    with PipelineClient(url, policies=[]) as client:
        client.send_request(HttpRequest("POST", f"{url}/run")).raise_for_status()


# name: (the call, the path that it adds, whether its exception has the response's headers)
SDKS = {
    "stripe": (with_stripe, "/v1/charges", True),
    "twilio": (with_twilio, "/2010-04-01/Accounts/AC0/Messages.json", False),
    "slack": (with_slack, "/api.test", True),
    "github": (with_github, "/user/repos", True),
    "ollama": (with_ollama, "/api/generate", False),
    "azure": (with_azure, "/run", True),
}


def call_that_gets(server, sdk, *reply):
    """Return a function that calls `server` through an SDK, and is sent `reply`."""
    call, suffix, _ = SDKS[sdk]
    path = f"/reply/sdk{next(_serial)}"
    server.replies[path + suffix] = [reply]
    return lambda: call(server.url + path)
