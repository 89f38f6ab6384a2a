"""SDKs that the library does not know, each of which makes one POST to a loopback server."""

import itertools

import github
import ollama
import opensearchpy
import qdrant_client
import slack_sdk
import stripe
import twilio.rest
from azure.core import PipelineClient
from azure.core.rest import HttpRequest
from google import genai

from common import SECRET
from faulty import timeout_for

_serial = itertools.count()
stripe.enable_telemetry = False  # or it writes a file into the home directory


def with_stripe(url):
    client = stripe.StripeClient(SECRET, base_addresses={"api": url}, max_network_retries=0)
    client.v1.charges.create({"amount": 500})


def with_twilio(url):
    client = twilio.rest.Client("AC0", SECRET)
    client.api.base_url = url
    client.messages.create(to="+15005550006", from_="+15005550006", body="hello")


def with_slack(url):
    slack_sdk.WebClient(SECRET, base_url=f"{url}/", retry_handlers=[]).api_test()


def with_github(url):
    with github.Github(base_url=url, retry=None) as client:
        client.get_user().create_repo("example")


def with_ollama(url):
    ollama.Client(host=url).generate(model="m", prompt="hello")


def with_azure(url):
    with PipelineClient(url, policies=[]) as client:
        request = HttpRequest("POST", f"{url}/run", headers={"api-key": SECRET})
        client.send_request(request, read_timeout=timeout_for(url)).raise_for_status()


def with_qdrant(url):
    timeout = 1 if "/slow" in url else 30  # it takes whole seconds
    qdrant_client.QdrantClient(url=url, timeout=timeout, check_compatibility=False).count("words")


def with_opensearch(url):
    with opensearchpy.OpenSearch(url, timeout=timeout_for(url), max_retries=0) as client:
        client.search(index="words", body={})


def with_genai(url):
    options = {"base_url": url, "api_version": "v1", "timeout": int(timeout_for(url) * 1000)}
    with genai.Client(api_key=SECRET, http_options=options) as client:
        list(client.models.generate_content_stream(model="m", contents="hello"))


# name: (the call, the path that it adds, whether its exception has the response's headers)
SDKS = {
    "stripe": (with_stripe, "/v1/charges", True),
    "twilio": (with_twilio, "/2010-04-01/Accounts/AC0/Messages.json", False),
    "slack": (with_slack, "/api.test", True),
    "github": (with_github, "/user/repos", True),
    "ollama": (with_ollama, "/api/generate", False),
    "azure": (with_azure, "/run", True),
    "opensearch": (with_opensearch, "/words/_search", False),
    "genai": (with_genai, "/v1/models/m:streamGenerateContent?alt=sse", True),
}


def call_that_gets(server, sdk, *reply):
    """Return a function that calls `server` through an SDK, and is sent `reply`."""
    call, suffix, _ = SDKS[sdk]
    path = f"/reply/sdk{next(_serial)}"
    server.replies[path + suffix] = [reply]
    return lambda: call(server.url + path)
