"""Memory profiles of routes that are served by a backend with an agent."""

import os
import signal

import pytest

from support import MB, agents
from support.config import STATUS
from support.pprof import column, report
from support.process import wait_for

ON = "MemTrackProfile On interval=64K\n"
ADMIN = f"<Location {STATUS}>\nMemTrackAdmin On\n</Location>\n"
# In each, /large holds 8 MB for a moment. Where it can, /keep keeps 1 MB, and /free lets all go.
PHP = """<?php
function large() { for ($i = 2000; $i--;) $all[] = str_repeat('x', 4000 + $i % 2); } // LARGE
large();
"""
PYTHON = """KEPT = []
def large(): return [bytearray(4000) for _ in range(2000)]  # LARGE
def keep(): KEPT.append(bytearray(1000000))  # KEEP
def free(): KEPT.clear()
exec(compile("def many():\\n" + " bytearray(100000)\\n" * 2000, "/many.py", "exec"))
def application(environ, start):
    globals()[environ['PATH_INFO'][1:]]()
    start('200 OK', [])
    return [b'ok']
"""
RUBY = """KEPT = []
def large = Array.new(2000) { 'x' * 4000 } # LARGE
def keep = KEPT << 'x' * 1_000_000 # KEEP
def free = KEPT.each(&:clear)
run ->(env) { send(env['PATH_INFO'][1..]); [200, {}, ['ok']] }
"""
DAEMON = """WSGIRestrictEmbedded On
    WSGIDaemonProcess app threads=2
    WSGIScriptAlias /app @ROOT@/www/app.py process-group=app
    """
SCRIPTS = {"php-fpm": ("app.php", PHP), "mod_wsgi": ("app.py", PYTHON),
           "gunicorn": ("app.py", PYTHON), "puma": ("config.ru", RUBY)}
STARTERS = {"php-fpm": agents.php_fpm, "gunicorn": agents.gunicorn, "puma": agents.puma}


def start(kind, httpd, daemon, conf):
    files = dict([SCRIPTS[kind]])
    if kind == "mod_wsgi":
        server = httpd("event", DAEMON + conf, ["wsgi"], files)
    else:
        front = agents.FASTCGI if kind == "php-fpm" else agents.PROXY
        server = agents.front(httpd, front, files, conf)
        server.master = STARTERS[kind](daemon, server)
    server.large = "/app.php" if kind == "php-fpm" else "/app/large"
    return server


def at_line(server, kind, marker, field):
    """What the profile has for the script's line with that comment."""
    file, text = SCRIPTS[kind]
    place = f"{file}:{agents.line_of(text, marker)}"
    rows = column(report(server.url())["by_location"], field)
    return sum(figure for name, figure in rows.items() if name.endswith(place))


@pytest.mark.parametrize("kind", SCRIPTS)
def test_a_profile_names_the_scripts_line_from_the_first_request_on(httpd, daemon, kind):
    server = start(kind, httpd, daemon, ON)
    server.get(server.large)
    wait_for(lambda: at_line(server, kind, "LARGE", "allocated_bytes"), "the line")
    server.load([server.large], each=4)
    server.settle()
    assert 32 * MB < at_line(server, kind, "LARGE", "allocated_bytes") < 48 * MB
    assert at_line(server, kind, "LARGE", "at_peak_bytes") > 24 * MB
    assert server.large in report("--all", server.url())["by_route"][0]["name"]


@pytest.mark.parametrize("kind", SCRIPTS)
def test_the_button_profiles_one_route_and_its_page_shows_the_line(httpd, daemon, kind):
    server = start(kind, httpd, daemon, ADMIN)
    server.get(server.large)
    route = server.snapshot().route(server.large)["id"]
    page = server.status(f"route={route}").text
    assert "Profile memory" in page and "Nothing has been sampled" in page
    server.get(STATUS, 303, "POST", body=f"action=profile&kind=memory&route={route}",
               headers={"Content-Type": "application/x-www-form-urlencoded"})
    server.load([server.large] + ([] if kind == "php-fpm" else ["/app/keep"]), each=6)
    wait_for(lambda: at_line(server, kind, "LARGE", "allocated_bytes"), "the line")
    assert len(report(server.url())["by_route"]) == 1
    page = server.status(f"route={route}").text
    assert f"{SCRIPTS[kind][0]}:2" in page and "Nothing has been sampled" not in page


@pytest.mark.parametrize("kind", ["mod_wsgi", "gunicorn", "puma"])
def test_what_is_retained_falls_when_another_route_frees_it(httpd, daemon, kind):
    server = start(kind, httpd, daemon, ON)
    server.load(["/app/keep"], each=10)
    wait_for(lambda: 9 * MB < at_line(server, kind, "KEEP", "retained_bytes") < 11 * MB, "10 MB")
    server.get("/app/free")
    wait_for(lambda: at_line(server, kind, "KEEP", "retained_bytes") < MB / 2, "the fall")


def test_what_is_retained_goes_with_its_worker(httpd, daemon):
    server = start("gunicorn", httpd, daemon, ON)
    server.load(["/app/keep"], each=3)
    wait_for(lambda: at_line(server, "gunicorn", "KEEP", "retained_bytes"), "the line")
    server.master.stop()
    wait_for(lambda: not at_line(server, "gunicorn", "KEEP", "retained_bytes"), "the fall")


def test_more_stacks_than_the_queue_holds_lose_neither_bytes_nor_records(httpd, daemon):
    server = start("gunicorn", httpd, daemon, ON)
    server.get("/app/large")
    server.settle()
    for count in range(1, 11):
        server.get("/app/many")
        server.settle()

    def allocated():
        return column(report(server.url())["by_file"], "allocated_bytes").get("/many.py", 0)
    wait_for(lambda: allocated() > 0.75 * count * 200e6, "most of the bytes")
    assert allocated() < 1.25 * count * 200e6

    collector = server.collector()
    os.kill(collector, signal.SIGSTOP)
    try:
        server.load(["/app/many"], each=20)
    finally:
        os.kill(collector, signal.SIGCONT)
    assert server.snapshot().route("/app/many")["heap_bytes_mean"] > 190e6
