"""The adapter for uWSGI, which calls the application from C. uwsgi.c passes those calls here."""

from __future__ import annotations

import ctypes
import os
import socket
import sys
from _thread import allocate_lock, get_ident
from typing import Any

import memtrack_python as agent
import memtrack_wsgi

# With these, requests take turns on one thread.
LOOP_OPTIONS = "async", "gevent", "asyncio", "tornado"
MAIN_THREAD = get_ident()
STARTING = allocate_lock()
is_started = False
WATCHED, NOT_FIRST_INTERPRETER, CANNOT_REBIND = range(3)  # as in uwsgi.c


def option(uwsgi: Any, *names: str) -> str:
    values = [uwsgi.opt[name] for name in names if name in uwsgi.opt]
    value = values[0][-1] if values and isinstance(values[0], list) else values and values[0]
    return os.fsdecode(value) if isinstance(value, bytes) else ""


def start(uwsgi: Any, refusal: str) -> None:
    agent.clean_environment()
    with socket.socket(fileno=os.dup(uwsgi.sockets[0])) as listener:
        address = agent.address_of(listener)
    for name in LOOP_OPTIONS:
        if name in uwsgi.opt:
            refusal = f"A worker is not measured, since uWSGI runs with --{name}."
    agent.start(
        "uwsgi", option(uwsgi, "module", "wsgi") or os.path.basename(os.getcwd()), address,
        "processes", uwsgi.numproc, uwsgi.cores, is_irreplaceable=not uwsgi.masterpid(),
        release=agent.release_of(str(agent.LOADED_AT)), refusal=refusal)


def retire() -> None:
    """This is uWSGI's handler of SIGHUP, which belongs on the main thread. It waits for the other
    threads, so as a signal it could come while the GIL is held, and never end. CDLL releases it.
    """
    if get_ident() == MAIN_THREAD:
        ctypes.CDLL(None).gracefully_kill(0)


def start_once(refusal: str = "") -> None:
    """Only a worker gets requests, and by then it has its application, lazy or not."""
    global is_started
    if not is_started:
        with STARTING, agent.reporting_failure():
            try:
                if not is_started:
                    start(sys.modules["uwsgi"], refusal)
            finally:
                is_started = True


def serve(application: Any, environ: dict[str, Any], start_response: Any) -> Any:
    start_once()
    return memtrack_wsgi.serve(application, environ, start_response, retire)


def decline() -> None:
    start_once("A worker is not measured, since this uWSGI has Python linked in statically. Use "
               "one that loads libpython, such as Debian's.")
    agent.open_request(b"")  # tells a restarted httpd again


def set_hook_when_ready(*_: Any) -> None:
    """A profile function, since nothing else runs between uWSGI's making its module and reading
    the hook from it."""
    if "uwsgi" in sys.modules:
        sys.setprofile(None)
        vars(sys.modules["uwsgi"]).setdefault("after_req_hook", decline)


def install() -> None:
    outcome = agent.function("watch_uwsgi", ctypes.c_int, ctypes.py_object)(serve)
    if outcome == NOT_FIRST_INTERPRETER:
        raise RuntimeError("only uWSGI's first interpreter is measured; use --single-interpreter")
    if outcome == CANNOT_REBIND:
        sys.setprofile(set_hook_when_ready)
