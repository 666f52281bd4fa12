"""The shop's search, a WSGI application. It caches every answer, and no query comes twice."""

import functools
from typing import Any, Callable


@functools.lru_cache(maxsize=None)
def results_page(query: str) -> bytes:
    line = f"A product that matches {query}".ljust(79) + "\n"
    return line.encode() * 200  # THE LEAK


def application(environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [results_page(environ["QUERY_STRING"])]
