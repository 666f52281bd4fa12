"""Which row a backend's request, and what it keeps, belong to."""

import itertools

from support import agents
from support.process import wait_for

APP = """SEEN = []


def application(environ, start):
    start('200 OK', [])
    if environ['PATH_INFO'].startswith(('/search', '/posts/')):
        SEEN.append(bytearray(100000))  # LEAK
    return [b'ok']
"""
LEAK = f"app.py:{agents.line_of(APP, 'LEAK')}"


def start(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {"app.py": APP})
    agents.gunicorn(daemon, server)
    agents.wait_for_workers(server, 1)
    return server


def test_a_leak_gets_its_own_row_after_a_scanner(httpd, daemon):
    server = start(httpd, daemon)
    server.load([f"/app/probe-{number}.cgi" for number in range(80)], each=1)
    agents.wait_for_culprit(server, "/app/search", LEAK,
                            lambda: server.load(["/app/search", "/app/cart"], each=200))
    assert server.snapshot().growing() == ["/app/search"]


def test_a_leak_of_a_whole_folder_adds_up_under_one_name(httpd, daemon):
    server = start(httpd, daemon)
    numbers = itertools.count()

    def growing():
        server.load([f"/app/posts/title-{next(numbers)}" for _ in range(250)], each=1)
        return server.snapshot().growing()
    assert wait_for(growing, "a verdict") == ["/app/posts/{name}"]
