"""The adapter for Passenger, whose server is the class RequestHandler in its script."""

from __future__ import annotations

import builtins
import contextlib
import functools
import os
import sys
from typing import Any

import memtrack_python as agent
import memtrack_wsgi


def retire(socket_path: str) -> None:
    """Passenger stops a worker to which it cannot connect, and gives the request to another."""
    with contextlib.suppress(OSError):
        os.unlink(socket_path)


def start(handler: Any) -> None:
    options = sys.modules["__main__"].options
    pool_size = int(os.environ.get("MEMTRACK_PASSENGER_POOL", 0))
    agent.clean_environment()
    agent.start("passenger", os.path.basename(options["app_root"]), options["app_group_name"],
                "PassengerMaxPoolSize", pool_size, 1,
                release=agent.release_of(options.get("socket_dir", ""), "tmp/restart.txt"))
    handler.app = functools.partial(memtrack_wsgi.serve, handler.app,
                                    retire=functools.partial(retire, handler.server.getsockname()))


def hook_handler(handler_class: Any) -> None:
    """The handler is made once the application is loaded."""
    make = handler_class.__init__

    def make_and_start(handler: Any, *arguments: Any, **keywords: Any) -> None:
        make(handler, *arguments, **keywords)
        with agent.reporting_failure():
            start(handler)

    handler_class.__init__ = make_and_start


def install() -> None:
    """The script has not begun yet, so this waits for its class statement."""
    build_class = builtins.__build_class__

    def build_and_hook(body: Any, name: str, /, *bases: Any, **keywords: Any) -> Any:
        built = build_class(body, name, *bases, **keywords)
        if name == "RequestHandler" and built.__module__ == "__main__":
            builtins.__build_class__ = build_class
            hook_handler(built)
        return built

    builtins.__build_class__ = build_and_hook
