"""The Python agent: all of it that is the same under every server.

An adapter for a server calls `start` in each worker, once the application is loaded. It then opens
and closes each request, and switches wherever a thread turns to another. See agent.h.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import sys
import time
from ctypes import c_bool, c_char_p, c_int, c_uint64, py_object
from typing import Any

import memtrack_loading

FOLDER = os.path.dirname(os.path.abspath(__file__))
SOCKET = os.environ.get("MEMTRACK_SOCKET", "")
LOADED_AT = time.time_ns()
LIBRARY = ctypes.PyDLL(os.path.join(FOLDER, "memtrack_agent.so"))


def function(name: str, result: Any, *arguments: Any) -> Any:
    """It keeps the GIL, and does not wait."""
    found = getattr(LIBRARY, f"memtrack_agent_{name}")
    found.restype, found.argtypes = result, arguments
    return found


open_request = function("open", c_uint64, c_char_p)
switch_request = function("switch", c_uint64, c_uint64)
close_request = function("close", c_bool, c_uint64, c_int)


def clean_environment() -> None:
    """Undoes "memtrack run", for the programs that the application starts."""
    os.environ.pop("MEMTRACK_SOCKET", None)
    for name, separator in ("PYTHONPATH", ":"), ("RUBYLIB", ":"), ("RUBYOPT", " "):
        rest = [part for part in os.environ.pop(name, FOLDER).split(separator)
                if part != FOLDER and not part.startswith("-rmemtrack_")]
        if rest:
            os.environ[name] = separator.join(rest)


def name_django_routes() -> None:
    """In Django's class, so that the application stays the object that its server loaded."""
    handler = getattr(sys.modules.get("django.core.handlers.wsgi"), "WSGIHandler", None)
    if handler is None:
        return
    call, name_route = handler.__call__, function("name_django", None, py_object, py_object)

    @functools.wraps(call)
    def named(self: Any, *arguments: Any, **keywords: Any) -> Any:
        response = call(self, *arguments, **keywords)
        name_route(arguments, response)
        return response

    function("start_django", None)()
    handler.__call__ = named


def start(kind: str, name: str, address: str, setting: str, max_workers: int, threads: int,
          reload: int = 0, is_irreplaceable: bool = False, refusal: str = "") -> str | None:
    """Returns what is not measured. `reload` changes when a running master loads the code anew."""
    start_worker = function("start", c_char_p, *[c_char_p] * 5, c_int, c_int, c_uint64, c_bool,
                            c_char_p)
    if not refusal:
        name_django_routes()
    function("keep_load_costs", None, c_char_p)(memtrack_loading.finish())
    sentence = refusal.encode()
    shortfall: bytes | None = start_worker(
        *map(os.fsencode, (SOCKET, kind, name, address, setting)), max_workers, threads,
        LOADED_AT + reload, is_irreplaceable, sentence)
    atexit.register(function("say_goodbye", None))  # later, a SIGTERM would end it at once
    return shortfall.decode() if shortfall else None
