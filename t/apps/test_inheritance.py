"""Of all that the parent and the collector fork, each keeps only what it needs of the module's."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from support.inheritance import holdings
from support.process import wait_for

APP = """import os
def application(environ, start):
    start('200 OK', [])
    return [b'%d' % os.getpid()]
"""
DAEMONS = """
    WSGISocketPrefix @ROOT@/var/wsgi
    WSGIDaemonProcess tenant home=/
    WSGIScriptAlias /app @ROOT@/www/app.py process-group=tenant
    ScriptSock @ROOT@/var/cgid
    """


def forks(server):
    pid = server.snapshot()["parent"]["pid"]
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


@pytest.mark.parametrize("mpm, intercept", [("event", "On"), ("event", "Off"), ("prefork", "Off")])
def test_no_daemon_keeps_anything(httpd, mpm, intercept):
    server = httpd(mpm, f"MemTrackIntercept {intercept}{DAEMONS}", ["wsgi", "cgid"],
                   {"app.py": APP}, allow=["MemTrackIntercept"])

    def check():
        tenant = int(server.get("/app").text)
        children = {child["pid"] for child in server.snapshot()["children"]}
        assert holdings(server, server.collector()) >= {"segment", "listener", "URL log"}
        for pid in children:
            with contextlib.suppress(FileNotFoundError):  # it was of the last generation
                assert not holdings(server, pid) & {"listener", "URL log"}
        daemons = forks(server) - children - {server.collector()}
        assert tenant in daemons and len(daemons) >= 2
        wait_for(lambda: not any(holdings(server, pid) for pid in daemons & forks(server)
                                 - {child["pid"] for child in server.snapshot()["children"]}),
                 "every daemon to hold nothing", seconds=5)
        return tenant

    first = check()
    os.kill(first, signal.SIGTERM)
    wait_for(lambda: first not in forks(server), "the daemon to end")
    assert check() != first
    server.graceful()
    check()


def test_a_log_s_pipe_is_only_for_the_collector_and_a_new_program(httpd):
    log = 'MemTrackUrlLog "|$exec cat >>@ROOT@/logs/piped.log" all'
    server = httpd("event", log + DAEMONS, ["wsgi", "cgid"], {"app.py": APP},
                   allow=["piped log program"])
    [program] = [pid for pid in forks(server) if Path(f"/proc/{pid}/comm").read_text() == "cat\n"]
    pipe = os.readlink(f"/proc/{program}/fd/0")
    tenant = int(server.get("/app").text)
    os.kill(tenant, signal.SIGTERM)
    os.kill(program, signal.SIGKILL)
    wait_for(lambda: not {tenant, program} & forks(server), "both to end")
    for pid in server.get("/app").text, server.snapshot()["children"][0]["pid"]:
        assert pipe not in map(os.readlink, Path(f"/proc/{pid}/fd").iterdir())
    server.get("/hello.txt")
    wait_for(lambda: "/hello.txt" in server.log("piped.log"), "the new program's line")
