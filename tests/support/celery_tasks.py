"""Tasks for a real Celery worker."""

import httpx
from celery import Celery

from skill_errors import EndpointUnreachableError, Retry, SkillError, deadline, upstream
from skill_errors.client import raise_for_error

app = Celery(set_as_current=False)


class OutOfStockError(SkillError):
    code = "OUT_OF_STOCK"
    status = 409

    def __init__(self, item):
        super().__init__(f"There is no {item} left", details={"item": item})


class DownError(EndpointUnreachableError):
    def __init__(self, name):
        super().__init__(f"{name} is down")


@app.task(name="call")
def call(url):
    with upstream():
        httpx.post(url, trust_env=False).raise_for_status()


@app.task(name="reword")
def reword(url):
    try:
        call(url)
    except SkillError as error:
        raise DownError("Payments") from error


@app.task(name="forbid")
@deadline(ms=60_000, retry=Retry(max_attempts=0))
def forbid(url):
    raise EndpointUnreachableError


@app.task(name="receive")
def receive(url):
    raise_for_error(httpx.post(url, trust_env=False))


@app.task(name="order")
def order(item):
    raise OutOfStockError(item)
