"""An interpreter whose memory cannot be seen gets no verdicts. A preloaded library makes Debian's
Python pass for one; t/long/test_versions.py has the real ones."""

import pytest

from support import agents, compiler, shops

DISGUISES = {"free-threaded": "void _Py_DecRefShared(void) {}",
             "Python 3.99.0": 'const char *Py_GetVersion(void) { return "3.99.0 (main)"; }',
             "Python 3.11.0b1": 'const char *Py_GetVersion(void) { return "3.11.0b1 (main)"; }'}
WSGI = "WSGIDestroyInterpreter Off\nWSGIScriptAlias /app @ROOT@/www/app.py\n"
DAEMONS = "WSGIDaemonProcess shop\nWSGIProcessGroup shop\n"


def disguise(server, reason):
    return {"LD_PRELOAD": str(compiler.library(server.root, "disguise.c", DISGUISES[reason]))}


@pytest.mark.parametrize("reason, mode", [
    ("Python 3.99.0", ""), ("Python 3.11.0b1", ""), ("free-threaded", DAEMONS)],
    ids=["newer", "beta", "in daemons"])
def test_under_mod_wsgi(httpd, reason, mode):
    server = httpd("event", WSGI + mode, ["wsgi"], shops.FILES, start=False,
                   allow=["mod_wsgi: (Compiled for|Runtime using) Python"])
    server.env = disguise(server, reason)
    shops.check_refusal(server.start(), reason)


def test_under_gunicorn(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, shops.FILES)
    agents.gunicorn(daemon, server, env=disguise(server, "free-threaded"))
    shops.check_refusal(server, "free-threaded")
