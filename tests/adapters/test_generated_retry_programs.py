"""Generated views, helpers and tasks, served one after another on one thread."""

import asyncio
from contextlib import suppress

import flask
from hypothesis import given, settings
from hypothesis import strategies as st

from common import ALWAYS, IF_IDEMPOTENT, NEVER, retried
from skill_errors import EndpointUnreachableError, Retry, SkillError, deadline, upstream
from skill_errors.client import parse_error
from skill_errors.flask import SkillErrors

BAN = {"retry": Retry(max_attempts=0)}
DEADLINES = {"plain": {}, "safe": {"idempotent": True}, "hint": {"retry": Retry(1, 2)}, "ban": BAN}
UPSTREAMS = {"upstream": {}, "upstream ban": BAN}
HOPS = ("task", "group", "thread", "pool")
# The first three are invitations that the raiser wrote.
FAILURES = ("raised", "hinted", 429, 503, "refused", "late", "received", "mapped", "reworded")
FAILURES += ("in mid-work", "an SDK's")
# What a view does first: a block that it finishes, or one in which it leaves a generator.
EARLIER = st.sampled_from(
    [*((name, False) for name in (*DEADLINES, *UPSTREAMS)), *((name, True) for name in UPSTREAMS)]
)
REQUESTS = st.fixed_dictionaries(
    {
        "view": st.sampled_from([None, *DEADLINES]),
        "has_key": st.sampled_from([False, False, False, True]),
        "earlier": st.lists(EARLIER, max_size=2),
        "layers": st.lists(st.sampled_from([*DEADLINES, *UPSTREAMS, *HOPS]), max_size=4),
        "failure": st.sampled_from(FAILURES),
    }
)


async def fail(how):
    if isinstance(how, int):
        flask.abort(how)
    if how in ("raised", "hinted"):
        raise EndpointUnreachableError(retry=Retry(1, 1) if how == "hinted" else None)
    if how == "received":
        raise parse_error(429, b"", {"Retry-After": "1"})
    if how == "mapped":
        raise LookupError
    if how == "in mid-work":
        try:
            raise OSError
        except OSError:
            raise EndpointUnreachableError from None
    if how == "an SDK's":
        with upstream():
            raise type("SdkError", (Exception,), {"http_status": 429})
    if how == "late":
        await deadline(ms=1)(asyncio.sleep)(60)
    try:
        with upstream():
            raise ConnectionRefusedError
    except SkillError as error:
        if how == "reworded":
            raise EndpointUnreachableError("Payments are down") from error
        raise


async def nest(layers, how):
    if not layers:
        await fail(how)
    layer = layers[0]

    async def inner():
        await nest(layers[1:], how)

    if layer in DEADLINES:
        await deadline(ms=60_000, **DEADLINES[layer])(inner)()
    elif layer in UPSTREAMS:
        with upstream(**UPSTREAMS[layer]):
            await inner()
    elif layer == "task":
        await asyncio.gather(asyncio.sleep(0), inner())
    elif layer == "group":
        async with asyncio.TaskGroup() as group:
            group.create_task(inner())
            group.create_task(inner())
    elif layer == "thread":
        await asyncio.to_thread(lambda: asyncio.run(inner()))
    else:  # a pool's thread does not have the context
        await asyncio.get_running_loop().run_in_executor(None, lambda: asyncio.run(inner()))


def events(name):
    with upstream(**UPSTREAMS[name]):
        yield


def serve(requests, **options):
    """Return who retries each request's response."""
    app, suspended = flask.Flask(__name__), []
    SkillErrors(app, exceptions={LookupError: EndpointUnreachableError}, **options)
    for index, request in enumerate(requests):

        def view(request=request):
            for name, is_left in request["earlier"]:
                if name in DEADLINES:
                    deadline(ms=60_000, **DEADLINES[name])(list)()
                    continue
                suspended.append(events(name))
                next(suspended[-1]) if is_left else list(suspended[-1])
            asyncio.run(nest(request["layers"], request["failure"]))

        if request["view"]:
            view = deadline(ms=60_000, **DEADLINES[request["view"]])(view)
        app.post(f"/{index}", endpoint=str(index))(view)
    post = app.test_client().post
    responses = [post(f"/{n}", headers={"Key": str(r["has_key"])}) for n, r in enumerate(requests)]
    for generator in suspended:
        with suppress(StopIteration):
            next(generator)
    return [retried(parse_error(r.status_code, r.data, r.headers)) for r in responses]


def expected(view, has_key, earlier, layers, failure):
    around = [view or "", *layers, *(name for name, _ in earlier if view)]
    if any(name.endswith("ban") for name in around):
        return NEVER
    # Inside upstream(), a raised outage counts as the upstream's.
    by_raiser = failure == 429 or (failure in FAILURES[:2] and "upstream" not in layers)
    return ALWAYS if by_raiser or has_key or view in ("safe", "hint") else IF_IDEMPOTENT


@settings(max_examples=600)
@given(st.lists(REQUESTS, min_size=1, max_size=3))
def test_only_the_view_the_option_or_the_raiser_invites_a_retry(requests):
    sent = serve(requests, idempotent=lambda request: request.headers["Key"] == "True")
    assert sent == [expected(**request) for request in requests]
