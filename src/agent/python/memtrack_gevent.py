"""Keeps apart requests that take turns as greenlets. A greenlet belongs to the request that
started it."""

from __future__ import annotations

from typing import Any

import memtrack_python as agent


def inherit(started: Any) -> None:
    handle = agent.current_request()
    if handle and agent.hold_request(handle):
        started._memtrack = handle
        started.rawlink(lambda _: agent.release_request(handle))


def follow_greenlets() -> None:
    import gevent  # type: ignore[import]
    import greenlet  # type: ignore[import]
    earlier = greenlet.gettrace()

    def switched(event: str, greenlets: Any) -> None:
        origin, target = greenlets
        origin._memtrack = agent.switch_request(getattr(target, "_memtrack", 0))
        if earlier:
            earlier(event, greenlets)

    greenlet.settrace(switched)
    gevent.Greenlet.add_spawn_callback(inherit)
