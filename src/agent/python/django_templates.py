"""Makes each Django template a span. django_spans.c runs this, and gives it four functions."""

from __future__ import annotations

import functools
import gc
import sys
import time
from typing import Any

from django.core.handlers.base import BaseHandler  # type: ignore[import]
from django.template.base import Template  # type: ignore[import]

AGENT: Any = sys.modules[__name__]


class Collections:
    runs = micros = start = 0


def count_collection(phase: str, details: object) -> None:
    now = time.monotonic_ns() // 1000
    if phase == "start":
        Collections.start = now
    elif Collections.start:
        Collections.runs += 1
        Collections.micros += now - Collections.start


def hook_templates() -> None:
    """Both an include and the parent of a template that extends one pass through _render."""
    real = Template._render

    @functools.wraps(real)
    def render(self: Any, context: Any) -> Any:
        if not AGENT.is_traced():
            return real(self, context)
        name = str(getattr(self, "name", None) or "(inline)")
        AGENT.open_span(name if name.isprintable() else ascii(name), Collections.runs,
                        Collections.micros)
        try:
            return real(self, context)
        finally:
            AGENT.close_span(Collections.runs, Collections.micros)

    Template._render = render


def with_spans(response: Any) -> Any:
    """An application may answer several requests with one response object."""
    for name in getattr(response, "_memtrack_headers", ()):
        del response[name]
        response._memtrack_headers = ()
    headers = dict(line.split(" ", 1) for line in AGENT.take_spans().splitlines())
    for name, value in headers.items():
        response[name] = value
        response._memtrack_headers = list(headers)
    return response


def hook_responses() -> None:
    """Outside all middleware, so that no cache of Django's stores the headers."""
    real = BaseHandler.get_response
    real_async: Any = getattr(BaseHandler, "get_response_async", None)

    @functools.wraps(real)
    def get_response(self: Any, request: Any) -> Any:
        return with_spans(real(self, request))

    BaseHandler.get_response = get_response
    if real_async:
        @functools.wraps(real_async)
        async def get_response_async(self: Any, request: Any) -> Any:
            return with_spans(await real_async(self, request))

        BaseHandler.get_response_async = get_response_async


hook_templates()
hook_responses()
gc.callbacks.append(count_collection)
