"""The adapter for gunicorn, which works through gunicorn's own request hooks."""

from __future__ import annotations

from typing import Any

from gunicorn.workers.base import Worker  # type: ignore[import]

import memtrack_gevent
import memtrack_python as agent
import memtrack_uvicorn

TICKET_HEADER = "MEMTRACK-TICKET"


def take_ticket(request: Any) -> bytes:
    """httpd sends only one, after the visitor's headers."""
    headers: list[tuple[str, str]] = request.headers
    for header in reversed(headers):
        if header[0] == TICKET_HEADER:
            headers.remove(header)
            return header[1].encode("latin-1", "replace")
    return b""


def hook_requests(worker: Any) -> None:
    """The second hook runs when the body has been sent and closed, and also after an error."""
    before, after = worker.cfg.pre_request, worker.cfg.post_request

    def pre_request(worker: Any, request: Any) -> None:
        request._memtrack = agent.open_request(take_ticket(request))
        before(worker, request)

    def post_request(worker: Any, request: Any, environ: Any, response: Any) -> None:
        try:
            after(worker, request, environ, response)
        finally:
            status = getattr(response, "status_code", None) or 0
            if agent.close_request(getattr(request, "_memtrack", 0), status):
                worker.alive = False  # as max_requests does

    worker.cfg.set("pre_request", pre_request)
    worker.cfg.set("post_request", post_request)


def start(worker: Any) -> None:
    """gevent_pywsgi has a server class, and calls no hooks."""
    settings, refusal, threads = worker.cfg, "", 0
    kinds = {kind.__name__ for kind in type(worker).__mro__}
    if kinds & {"SyncWorker", "ThreadWorker"}:
        threads = settings.threads
    elif "GeventWorker" in kinds and not worker.server_class:
        memtrack_gevent.follow_greenlets()
    elif "UvicornWorker" in kinds:
        memtrack_uvicorn.hook_server()
    else:
        refusal = (f"A worker is not measured, since it is a {type(worker).__name__}; only the "
                   "classes sync, gthread, gevent and uvicorn's are.")
    shortfall = agent.start(
        "gunicorn", settings.proc_name, agent.address_of(worker.sockets[0]),
        "workers", settings.workers, threads, refusal=refusal,
        release=agent.LOADED_AT + id(settings))  # on SIGHUP, the master makes new settings
    if shortfall:
        worker.log.warning("memtrack: %s", shortfall)
    hook_requests(worker)


def install() -> None:
    load_wsgi = Worker.load_wsgi

    def load_and_start(worker: Any) -> None:
        agent.clean_environment()
        load_wsgi(worker)
        try:
            start(worker)
        except Exception as error:
            worker.log.warning("memtrack: this worker is not measured: %r", error)

    Worker.load_wsgi = load_and_start
