"""The shop's search, a WSGI application. No query comes twice, so both of its stores fill up."""

import functools
from typing import Any, Callable

HISTORY: list[bytes] = []


def matches(query: str, count: int) -> bytes:
    return (f"A product that matches {query}".ljust(79) + "\n").encode() * count


def search(query: str) -> bytes:
    page = matches(query, 200)
    HISTORY.append(page)  # THE LEAK
    return page


@functools.lru_cache(maxsize=5000)
def suggestions(query: str) -> bytes:
    return matches(query, 50)


def application(environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    start_response("200 OK", [("Content-Type", "text/plain")])
    view = suggestions if environ["SCRIPT_NAME"] == "/suggest" else search
    return [view(environ["QUERY_STRING"])]
