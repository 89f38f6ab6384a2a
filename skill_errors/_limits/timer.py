"""Cancelling a coroutine when its time is up."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

R = TypeVar("R")


async def run_for(seconds: float, work: Awaitable[R], error: Callable[[], Exception]) -> R:
    """Await `work`. After `seconds`, cancel it, let it unwind, and raise `error()`.

    `asyncio.timeout` will not do. Two cancellations in one turn of the loop reach a task as one,
    and if the other is anyio's, anyio before 4.16 swallows both and the work runs on.
    """
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    others, due, cancelled = task.cancelling(), False, False
    timer: asyncio.Handle

    def cancel(turns_to_wait: int) -> None:
        nonlocal timer, due, cancelled
        due = True
        if task.cancelling() > others and turns_to_wait:
            timer = loop.call_soon(cancel, turns_to_wait - 1)
        else:
            cancelled = task.cancel()

    timer = loop.call_later(seconds, cancel, 2)
    try:
        return await work
    except (asyncio.CancelledError, TimeoutError):
        if due and task.cancelling() - cancelled <= others:  # nobody else wants the task to end
            raise error() from None
        raise
    finally:
        timer.cancel()
        if cancelled:
            task.uncancel()
