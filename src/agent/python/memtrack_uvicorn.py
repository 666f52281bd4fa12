"""The adapter for uvicorn, by itself or as gunicorn's worker."""

from __future__ import annotations

import os
from typing import Any, Callable

import memtrack_python as agent

DRAIN_SECONDS = 0.5


def start(server: Any) -> None:
    """Each of several workers is a new interpreter. From 0.30 on, their parent replaces them."""
    from uvicorn.supervisors import Multiprocess  # type: ignore[import]
    config = server.config
    has_parent = config.workers > 1
    agent.clean_environment()
    agent.start(
        "uvicorn", config.app if isinstance(config.app, str) else os.path.basename(os.getcwd()),
        agent.address_of(server.servers[0].sockets[0]), "--workers", config.workers, 0,
        release=agent.release_of(str(os.getppid())) if has_parent else agent.LOADED_AT,
        is_irreplaceable=not (has_parent and hasattr(Multiprocess, "keep_subprocess_alive")))


def retire(server: Any) -> None:
    """uvicorn ends by closing each connection that has no request yet. So it first stops accepting,
    and those that it has just accepted get time to send theirs."""
    for listener in server.servers:
        listener.close()
    server.servers[0].get_loop().call_later(DRAIN_SECONDS, setattr, server, "should_exit", True)


def hook_server(when_listening: Callable[[Any], None] | None = None) -> None:
    from uvicorn.server import Server  # type: ignore[import]
    with agent.own_modules():
        import memtrack_asgi
    startup, shutdown = Server.startup, Server.shutdown
    servers = 0  # an application may run another in the same process, as for its metrics

    async def wrap_and_start(server: Any, *arguments: Any, **keywords: Any) -> None:
        nonlocal servers
        server.config.loaded_app = memtrack_asgi.Middleware(
            server.config.loaded_app, lambda: retire(server))
        await startup(server, *arguments, **keywords)
        servers += server.started
        if when_listening and server.started and not agent.is_started():
            with agent.reporting_failure():
                when_listening(server)

    async def shut_down(server: Any, *arguments: Any, **keywords: Any) -> None:
        nonlocal servers
        await shutdown(server, *arguments, **keywords)
        servers -= server.started
        if not servers:
            agent.say_goodbye()  # it may now end by the signal that stopped it

    Server.startup, Server.shutdown = wrap_and_start, shut_down


def install() -> None:
    hook_server(start)
