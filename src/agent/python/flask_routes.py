"""Names a request by Flask's rule. flask_routes.c runs this, and gives it the function set_name."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any

AGENT: Any = sys.modules[__name__]


def hook_dispatch() -> None:
    """Flask has forgotten the request by the time that the application returns."""
    flask: Any = sys.modules["flask"]
    dispatch = flask.Flask.full_dispatch_request

    @functools.wraps(dispatch)
    def name_and_dispatch(*arguments: Any, **keywords: Any) -> Any:
        with contextlib.suppress(Exception):  # the route keeps the name of its path
            AGENT.set_name(flask.request.script_root + flask.request.url_rule.rule)
        return dispatch(*arguments, **keywords)

    flask.Flask.full_dispatch_request = name_and_dispatch


with contextlib.suppress(Exception):  # a script that fails would be run again for each request
    hook_dispatch()
