"""Names a request by the pattern that its framework matched.

Each hook is in the framework's class, so the application stays the object that its server loaded.
"""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

import memtrack_python as agent

MOUNTS_KEY = "memtrack.mounts"


def name_route(route: str) -> None:
    set_name(route.encode("utf-8", "replace"))


def find_class(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def before(owner: Any, name: str, look: Callable[..., None]) -> None:
    """Has `look` see the arguments of each call of that method, if the framework is in use."""
    method: Any = getattr(owner, name, None)
    if method is None:
        return

    @functools.wraps(method)
    def look_and_call(*arguments: Any, **keywords: Any) -> Any:
        try:
            look(*arguments)
        except Exception:
            pass  # the route keeps the name of its path
        return method(*arguments, **keywords)

    setattr(owner, name, look_and_call)


def name_django_wsgi(handler: Any) -> None:
    call = handler.__call__

    @functools.wraps(call)
    def named(self: Any, *arguments: Any, **keywords: Any) -> Any:
        response = call(self, *arguments, **keywords)
        name_django(arguments, response)
        return response

    handler.__call__ = named


def see_django_asgi(handler: Any, response: Any, *_: Any) -> None:
    mount = sys.modules["django.urls"].get_script_prefix().rstrip("/")
    name_django(({"SCRIPT_NAME": mount}, None), response)


def see_starlette_mount(mount: Any, scope: Any, *_: Any) -> None:
    """The scope's own root_path has a visitor's values in the place of a mount's parameters."""
    scope[MOUNTS_KEY] = scope.get(MOUNTS_KEY, "") + mount.path


def see_starlette_route(route: Any, scope: Any, *_: Any) -> None:
    root = scope.get("app_root_path", scope.get("root_path", ""))
    name_route(root + scope.get(MOUNTS_KEY, "") + route.path)


def name_routes() -> None:
    agent.function("start_django", None)()
    wsgi_handler = find_class("django.core.handlers.wsgi", "WSGIHandler")
    if wsgi_handler:
        name_django_wsgi(wsgi_handler)
    before(find_class("django.core.handlers.asgi", "ASGIHandler"), "send_response", see_django_asgi)
    before(find_class("starlette.routing", "Mount"), "handle", see_starlette_mount)
    before(find_class("starlette.routing", "Route"), "handle", see_starlette_route)


set_name = agent.builtin(b"name")
name_django = agent.builtin(b"name_django")
