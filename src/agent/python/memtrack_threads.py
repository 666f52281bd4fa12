"""Makes a job that a request hands to a pool of threads part of that request.

asyncio.to_thread, and Django's bridges between its async and sync code, use ThreadPoolExecutor.
Starlette and FastAPI use anyio's pool. For a plain thread, see child_threads.h.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

import memtrack_python as agent


def carry(handle: int, job: Any, /, *arguments: Any, **keywords: Any) -> Any:
    before = agent.switch_request(handle)
    try:
        return job(*arguments, **keywords)
    finally:
        agent.switch_request(before)


def carried(job: Any) -> Any:
    handle = agent.current_request()
    return functools.partial(carry, handle, job) if handle else job


def follow_executors() -> None:
    """The job itself is not wrapped, since InterpreterPoolExecutor pickles it. The request is held,
    since it may not wait for the job."""
    from concurrent.futures.thread import _WorkItem
    item_class: Any = _WorkItem
    make, run = item_class.__init__, item_class.run

    def make_and_hold(item: Any, *arguments: Any, **keywords: Any) -> None:
        make(item, *arguments, **keywords)
        handle = item._memtrack = agent.current_request()
        if handle and agent.hold_request(handle):
            item.future.add_done_callback(lambda _: agent.release_request(handle))

    def run_carried(item: Any, *arguments: Any) -> Any:
        return carry(getattr(item, "_memtrack", 0), run, item, *arguments)

    item_class.__init__, item_class.run = make_and_hold, run_carried


def follow_anyio(to_thread: Any) -> None:
    run_sync = to_thread.run_sync

    @functools.wraps(run_sync)
    async def run_carried(func: Any, *arguments: Any, **keywords: Any) -> Any:
        return await run_sync(carried(func), *arguments, **keywords)

    to_thread.run_sync = run_carried


def follow_pool_method(pool_class: Any, name: str) -> None:
    method = getattr(pool_class, name)

    @functools.wraps(method)
    def with_carried(pool: Any, func: Any, *arguments: Any, **keywords: Any) -> Any:
        return method(pool, carried(func), *arguments, **keywords)

    setattr(pool_class, name, with_carried)


def follow_pools() -> None:
    follow_executors()
    if "anyio.to_thread" in sys.modules:
        follow_anyio(sys.modules["anyio.to_thread"])
    if "multiprocessing.pool" in sys.modules:
        for name in "apply_async", "_map_async", "imap", "imap_unordered":
            follow_pool_method(sys.modules["multiprocessing.pool"].ThreadPool, name)
