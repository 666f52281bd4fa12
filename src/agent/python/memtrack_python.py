"""The Python agent: all of it that is the same under every server.

An adapter for a server calls `start` in each worker, once the application is loaded. It then opens
and closes each request, and switches wherever a thread turns to another. See agent.h.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import sys
import time
import zlib
from ctypes import c_bool, c_char_p, c_int, c_uint64
from typing import Any, Iterator

import memtrack_loading

FOLDER = os.path.dirname(os.path.abspath(__file__))
SOCKET = os.environ.get("MEMTRACK_SOCKET", "")
LOADED_AT = time.time_ns()
LIBRARY = ctypes.PyDLL(os.path.join(FOLDER, "memtrack_agent.so"))
worker_pid = 0


def function(name: str, result: Any, *arguments: Any) -> Any:
    """It keeps the GIL, and does not wait."""
    found = getattr(LIBRARY, f"memtrack_agent_{name}")
    found.restype, found.argtypes = result, arguments
    return found


builtin = function("builtin", ctypes.py_object, c_char_p)
open_request = builtin(b"open")
switch_request = builtin(b"switch")
current_request = builtin(b"current")
hold_request = builtin(b"hold")
release_request = builtin(b"release")
linger = builtin(b"linger")
close_request = builtin(b"close")
say_goodbye = function("say_goodbye", None)


@contextlib.contextmanager
def own_modules() -> Iterator[None]:
    """For importing them. Otherwise this folder is not on the application's path."""
    sys.path.insert(0, FOLDER)
    try:
        yield
    finally:
        sys.path.remove(FOLDER)


@contextlib.contextmanager
def reporting_failure() -> Iterator[None]:
    """The server goes on, whatever becomes of the agent."""
    try:
        yield
    except Exception as error:
        print(f"memtrack: this worker is not measured: {error!r}", file=sys.stderr)


def address_of(listener: Any) -> str:
    address = listener.getsockname()
    return os.path.abspath(address) if isinstance(address, str) else str(address)


def release_of(master: str, *files: str) -> int:
    """For workers that each load the code by themselves. It is the same for those of one master,
    until a module or one of these files has changed."""
    newest = 0
    modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
    for path in [*files, *(vars(module).get("__file__") for module in modules)]:
        with contextlib.suppress(OSError, TypeError, ValueError):
            newest = max(newest, os.stat(path).st_mtime_ns)  # type: ignore[arg-type]
    return newest + zlib.crc32(os.fsencode(master))


def clean_environment() -> None:
    """Undoes "memtrack run", for the programs that the application starts."""
    for name in "MEMTRACK_SOCKET", "MEMTRACK_PASSENGER_POOL", "MEMTRACK_TICKET":
        os.environ.pop(name, None)
    for name, separator in ("PYTHONPATH", ":"), ("RUBYLIB", ":"), ("RUBYOPT", " "):
        rest = [part for part in os.environ.pop(name, FOLDER).split(separator)
                if part != FOLDER and not part.startswith(("-rmemtrack_", f"-r{FOLDER}/"))]
        if rest:
            os.environ[name] = separator.join(rest)


def hook_libraries() -> None:
    with own_modules():
        import memtrack_routes
        import memtrack_threads
    memtrack_routes.name_routes()
    memtrack_threads.follow_pools()


def is_started() -> bool:
    """`start` may be called only once in a process."""
    return worker_pid == os.getpid()


def start(kind: str, name: str, address: str, setting: str, max_workers: int, threads: int,
          release: int = LOADED_AT, is_irreplaceable: bool = False,
          refusal: str = "") -> str | None:
    """Returns what is not measured. `release` changes whenever the code is loaded anew."""
    global worker_pid
    worker_pid = os.getpid()
    start_worker = function("start", c_char_p, *[c_char_p] * 5, c_int, c_int, c_uint64, c_bool,
                            c_char_p)
    if not refusal:
        hook_libraries()
    function("keep_load_costs", None, c_char_p)(memtrack_loading.finish())
    sentence = refusal.encode()
    shortfall: bytes | None = start_worker(
        *map(os.fsencode, (SOCKET, kind, name, address, setting)), max_workers, threads,
        release, is_irreplaceable, sentence)
    atexit.register(say_goodbye)  # later, a SIGTERM would end it at once
    return shortfall.decode() if shortfall else None
