"""Measures the requests of gunicorn's workers, through gunicorn's own request hooks."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
from typing import Any, Callable

from gunicorn.workers.base import Worker  # type: ignore[import]

FOLDER = os.path.dirname(os.path.abspath(__file__))
SOCKET = os.environ.get("MEMTRACK_SOCKET", "")
TICKET_HEADER = "MEMTRACK-TICKET"
# The others serve several requests by turns on one thread, so nobody could say whose a block is.
MEASURED_WORKERS = {"SyncWorker", "ThreadWorker"}


def load_agent() -> ctypes.PyDLL:
    """Its functions keep the GIL. None of them waits."""
    agent = ctypes.PyDLL(os.path.join(FOLDER, "memtrack_agent.so"))
    agent.memtrack_agent_start_gunicorn.restype = ctypes.c_char_p
    agent.memtrack_agent_open.restype = agent.memtrack_agent_close.restype = ctypes.c_bool
    agent.memtrack_agent_name_django.restype = agent.memtrack_agent_say_goodbye.restype = None
    agent.memtrack_agent_name_django.argtypes = [ctypes.py_object, ctypes.py_object]
    return agent


def clean_environment() -> None:
    """Undoes "memtrack run", for the programs that the application starts."""
    os.environ.pop("MEMTRACK_SOCKET", None)
    for name, separator, ours in (("PYTHONPATH", ":", FOLDER), ("RUBYLIB", ":", FOLDER),
                                  ("RUBYOPT", " ", "-rmemtrack_puma")):
        rest = [part for part in os.environ.pop(name, ours).split(separator) if part != ours]
        if rest:
            os.environ[name] = separator.join(rest)


def take_ticket(request: Any) -> bytes | None:
    ticket: bytes | None = None
    for header in request.headers:
        if header[0] == TICKET_HEADER:
            ticket = header[1].encode("latin-1", "replace")
    if ticket is not None:
        request.headers[:] = [header for header in request.headers if header[0] != TICKET_HEADER]
    return ticket


def hook_requests(worker: Any, agent: ctypes.PyDLL) -> None:
    """The second hook runs when the body has been sent and closed, and also after an error."""
    before, after = worker.cfg.pre_request, worker.cfg.post_request
    open_request, close_request = agent.memtrack_agent_open, agent.memtrack_agent_close

    def pre_request(worker: Any, request: Any) -> None:
        open_request(take_ticket(request))
        before(worker, request)

    def post_request(worker: Any, request: Any, environ: Any, response: Any) -> None:
        try:
            after(worker, request, environ, response)
        finally:
            if close_request(getattr(response, "status_code", None) or 0):
                worker.alive = False  # as max_requests does

    worker.cfg.set("pre_request", pre_request)
    worker.cfg.set("post_request", post_request)


def name_routes(application: Callable[..., Any], agent: ctypes.PyDLL) -> Callable[..., Any]:
    name_route = agent.memtrack_agent_name_django

    def named(*arguments: Any) -> Any:
        response = application(*arguments)
        name_route(arguments, response)
        return response

    return named


def drop_tickets(worker: Any) -> None:
    before = worker.cfg.pre_request

    def pre_request(worker: Any, request: Any) -> None:
        take_ticket(request)
        before(worker, request)

    worker.cfg.set("pre_request", pre_request)


def start(worker: Any) -> None:
    kinds = {kind.__name__ for kind in type(worker).__mro__}
    if not kinds & MEASURED_WORKERS:
        worker.log.warning("memtrack: this worker is not measured, since it is a %s; only the "
                           "classes sync and gthread are", type(worker).__name__)
        drop_tickets(worker)
        return
    agent, settings = load_agent(), worker.cfg
    shortfall = agent.memtrack_agent_start_gunicorn(
        os.fsencode(SOCKET), os.fsencode(settings.proc_name), settings.workers, settings.threads,
        ctypes.c_uint64(id(settings)))  # on SIGHUP, the master makes new settings beside the old
    if shortfall:
        worker.log.warning("memtrack: %s", shortfall.decode())
    atexit.register(agent.memtrack_agent_say_goodbye)  # later, a SIGTERM would end it at once
    hook_requests(worker, agent)
    if "django" in sys.modules:
        worker.wsgi = name_routes(worker.wsgi, agent)


def install() -> None:
    load_wsgi = Worker.load_wsgi

    def load_and_start(worker: Any) -> None:
        clean_environment()
        load_wsgi(worker)
        try:
            start(worker)
        except Exception as error:
            worker.log.warning("memtrack: this worker is not measured: %r", error)

    Worker.load_wsgi = load_and_start
