"""Measures each request to a WSGI application, for a server that has no hooks of its own."""

from __future__ import annotations

from typing import Any, Callable, Iterator

import memtrack_python as agent

BYTES = bytes, bytearray, memoryview  # uWSGI takes these in place of a list
must_retire = False


class Response:
    """Stands between the server and the application's body. The request ends when it is closed."""

    def __init__(self, handle: int, start_response: Any, retire: Callable[[], None]) -> None:
        self.handle, self.start_response, self.retire = handle, start_response, retire
        self.status = 0
        self.body: Any = None

    def start(self, status: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(status, str) and status[:3].isdecimal():
            self.status = int(status[:3])
        return self.start_response(status, *arguments, **keywords)

    def __iter__(self) -> Iterator[bytes]:
        return iter([self.body] if isinstance(self.body, BYTES) else self.body)

    def close(self) -> None:
        try:
            if hasattr(self.body, "close"):
                self.body.close()
        finally:
            self.body = None
            end_request(self.handle, self.status)
            if must_retire:
                self.retire()


def end_request(handle: int, status: int) -> None:
    global must_retire
    if agent.close_request(handle, status):
        must_retire = True


def serve(application: Any, environ: dict[str, Any], start_response: Any,
          retire: Callable[[], None]) -> Any:
    """`retire` ends the worker in good order. Once that is due, it follows each response."""
    unclosed = agent.current_request()  # its connection was hijacked
    if unclosed:
        end_request(unclosed, 0)
    header = environ.pop("HTTP_MEMTRACK_TICKET", "")
    ticket = environ.pop("MEMTRACK_TICKET", "") or header  # Passenger gets a variable
    handle = agent.open_request(ticket.encode("latin-1", "replace"))
    if not handle:
        return application(environ, start_response)
    response = Response(handle, start_response, retire)
    try:
        body = application(environ, response.start)
    except BaseException:
        end_request(handle, 500)
        raise
    # uWSGI knows the result of wsgi.file_wrapper by its identity.
    if hasattr(body, "read") or hasattr(body, "fileno"):
        end_request(handle, response.status)
        return body
    response.body = body
    return response
