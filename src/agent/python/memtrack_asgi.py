"""Measures each request to an ASGI application. Requests take turns on the event loop's thread, so
each step of a coroutine switches to its own. A task belongs to the request that started it."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any, Callable

import memtrack_python as agent
from memtrack_python import switch_request

TICKET_HEADER = b"memtrack-ticket"
# For a task that a callback starts, as when a thread hands a coroutine back to the loop.
REQUEST: contextvars.ContextVar[int] = contextvars.ContextVar("memtrack_request", default=0)


class Carried(Coroutine[Any, Any, Any]):
    """A coroutine that runs as part of a request. Unlike a hook in asyncio, it works on uvloop."""

    __slots__ = "coroutine", "handle"

    def __init__(self, coroutine: Any, handle: int) -> None:
        self.coroutine, self.handle = coroutine, handle

    def send(self, value: Any = None) -> Any:
        before = switch_request(self.handle)
        try:
            return self.coroutine.send(value)
        finally:
            switch_request(before)

    def throw(self, *error: Any) -> Any:
        before = switch_request(self.handle)
        try:
            return self.coroutine.throw(*error)
        finally:
            del error  # its traceback has this frame
            switch_request(before)

    def close(self) -> None:
        self.coroutine.close()

    def __await__(self) -> Any:
        return self

    def __getattr__(self, name: str) -> Any:
        """Debuggers and anyio ask for cr_frame and the like."""
        return getattr(self.coroutine, name)

    __next__ = send


class TaskFactory:
    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __call__(self, loop: Any, coroutine: Any, **options: Any) -> Any:
        handle = agent.current_request() or REQUEST.get()
        is_held = handle and asyncio.iscoroutine(coroutine) and agent.hold_request(handle)
        if is_held:
            coroutine = Carried(coroutine, handle)
        task = (self.inner(loop, coroutine, **options) if self.inner
                else asyncio.Task(coroutine, loop=loop, **options))
        if is_held:
            task.add_done_callback(lambda _: agent.release_request(handle))
        return task

    def __getattr__(self, name: str) -> Any:
        """anyio and Sentry recognise a factory by its attributes."""
        return getattr(self.inner, name)


def follow_tasks() -> None:
    """At each request, since the application may set a factory of its own at any time."""
    loop = asyncio.get_running_loop()
    factory = loop.get_task_factory()
    if not isinstance(factory, TaskFactory):
        loop.set_task_factory(TaskFactory(factory))


def take_ticket(scope: dict[str, Any]) -> bytes:
    ticket: bytes | None = None
    for name, value in scope.get("headers", ()):
        if name == TICKET_HEADER:
            ticket = value
    if ticket is not None:
        scope["headers"] = [header for header in scope["headers"] if header[0] != TICKET_HEADER]
    return ticket or b""


class Middleware:
    """Stands outside the whole application. `retire` ends the worker in good order."""

    def __init__(self, application: Any, retire: Callable[[], None]) -> None:
        self.application, self.retire = application, retire

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> Any:
        ticket = take_ticket(scope)
        handle = agent.open_request(ticket) if scope["type"] == "http" else 0
        REQUEST.set(handle)
        if not handle:
            return await self.application(scope, receive, send)
        switch_request(0)
        follow_tasks()
        status = 500
        lingering: asyncio.Handle | None = None

        async def note_and_send(message: Any) -> Any:
            nonlocal status, lingering
            if message.get("type") == "http.response.start":
                status = message["status"] if isinstance(message.get("status"), int) else 0
            elif not message.get("more_body"):  # frameworks run background tasks after this
                lingering = asyncio.get_running_loop().call_soon(agent.linger, handle)
            return await send(message)

        async def respond() -> Any:
            return await self.application(scope, receive, note_and_send)

        try:
            return await Carried(respond(), handle)
        finally:
            if lingering:
                lingering.cancel()
            if agent.close_request(handle, status):
                self.retire()
