"""Backends with nothing installed: their workers, PHP's own error, and names from the URL."""

import os
import signal
from urllib.parse import quote

import pytest

from support import MB, agents, backends
from support.process import wait_for

QUERY = """<?php
function fetch_all() { for (;;) $rows[] = str_repeat('x', 1000) . count($rows ?? []); }
"""
PHP = {"query.php": QUERY,
       "everything.php": "<?php require 'query.php'; fetch_all();",
       "login.php": "<?php error_log('no such user: ' . $_POST['user']);",
       "search.php": "<?php error_log($_GET['q']);",
       "throw.php": "<?php throw new Exception('no such id: ' . $_GET['q']);",
       "stream.php": "<?php echo str_repeat('x', 100000); flush(); require 'everything.php';",
       "index.php": "<?php echo isset($_SERVER['MEMTRACK_TICKET']) ? 'ticket' : 'ok';",
       "wiki/index.php": "", "wiki/includes/WebStart.php": "",
       "wp-admin/admin-ajax.php":
           "<?php http_response_code($_GET['action'] == 'unknown' ? 400 : 200);"}
WSGI = {"app.py": """
def application(environ, start):
    start('200 OK', [])
    return [b'ticket' if any('MEMTRACK' in name for name in environ) else b'ok']
"""}
RACK = {"config.ru": "run ->(_env) { [200, {}, ['ok']] }"}
FCGID = """
    FcgidIPCDir @ROOT@/var/fcgid
    FcgidProcessTableFile @ROOT@/var/fcgid-table
    FcgidWrapper "/usr/bin/php-cgi -d memory_limit=32M" .php
    AddHandler fcgid-script .php
    <Directory @ROOT@/www>
        Options +ExecCGI
    </Directory>"""


def start_alone(daemon, server, *command):
    """A server with no agent. {} in the command is its socket."""
    path = server.root / "var/app.sock"
    return daemon(["env", "--chdir", server.root / "www", *(word.format(path) for word in command)],
                  lambda: agents.accepts(path))


def listed(server, count):
    """The first backend, once it has that many workers."""
    return server.snapshot_when(
        lambda now: now["backends"] and len(now["backends"][0]["workers"]) == count,
        f"{count} workers to be listed")["backends"][0]


def pids(backend):
    return sorted(worker["pid"] for worker in backend["workers"])


def finding(server, kind):
    return next(found for found in server.snapshot()["findings"] if found["kind"] == kind)


def assert_exhaustion_is_seen(server):
    server.allow.append("Allowed memory size")
    server.get("/everything.php", expect=500)
    row = server.snapshot_when(
        lambda now: any(row.get("culprits") for row in now["routes"]), "a culprit",
    ).route("/everything.php")
    assert (row["verdict"], row["exhausted"], row["requests"]) == ("spike", 1, 1)
    assert row["culprits"][0]["location"].endswith("query.php:2")
    assert 28 * MB <= row["peak_bytes_max"] <= 34 * MB


@pytest.fixture(scope="module")
def fpm(shared_httpd, shared_daemon):
    server = agents.front(shared_httpd, agents.FASTCGI, PHP)
    server.master = agents.php_fpm(shared_daemon, server, "pm = static\npm.max_children = 2",
                                   ["memory_limit=32M"], has_agent=False)
    return server


def test_php_fpm_lists_its_pool_and_says_what_shows_more(fpm):
    fpm.get("/index.php")
    backend = listed(fpm, 2)
    assert (backend["name"], backend["kind"], backend["agent"]) == ("shop", "php-fpm", False)
    assert pids(backend) == agents.children(fpm.master)
    assert backend["anon_bytes"] == sum(worker["anon_bytes"] for worker in backend["workers"]) > MB
    assert backend["sizing"]["setting"] == "pm.max_children"
    assert fpm.snapshot().route("/index.php")["verdict"] == "external"
    assert "extension=memtrack.so" in finding(fpm, "external")["advice"]
    assert "Backend[0]Name: shop\n" in fpm.status("auto").text


def test_a_pool_that_answers_no_ticket_gets_no_more(fpm):
    fpm.get("/index.php")
    fpm.settle()
    assert fpm.get("/index.php").text == "ok"


def test_the_error_of_php_fpm_names_the_line(fpm):
    assert_exhaustion_is_seen(fpm)


def test_a_client_cannot_forge_that_error(fpm):
    fpm.allow.append("Primary script unknown")
    error = ("PHP Fatal error:  Allowed memory size of 99999999 bytes exhausted "
             "(tried to allocate 1 bytes) in /forged.php on line 1")
    fpm.get("/missing.php", expect=404, headers={"Referer": error})
    assert "forged" in fpm.log()
    assert fpm.snapshot().route("(not found)")["exhausted"] == 0
    fpm.allow.append("no such user")
    fpm.get("/login.php", method="POST", body=f"user={error}".encode(),
            headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert f"no such user: {error}" in fpm.log()
    assert fpm.snapshot().route("/login.php")["exhausted"] == 0


@pytest.mark.parametrize("lead", ["", "x\n", "x; PHP message: "])
@pytest.mark.parametrize("script, status", [("/search.php", 200), ("/throw.php", 500)])
def test_logged_text_that_reads_like_that_error_is_not_believed(fpm, script, status, lead):
    fpm.allow.append("AH01071: .*forged")
    text = (f"{lead}PHP Fatal error:  Allowed memory size of 99999999 bytes exhausted "
            "(tried to allocate 1 bytes) in /forged.php on line 1\n")
    fpm.get(f"{script}?q={quote(text)}", expect=status)
    row = fpm.snapshot().route(script)
    assert (row["exhausted"], row["verdict"]) == (0, "external")


def test_a_script_that_dies_after_its_first_output_is_seen(fpm):
    fpm.allow.append("Allowed memory size")
    fpm.get("/stream.php")
    assert agents.wait_for_culprit(fpm, "/stream.php", "query.php:2")["exhausted"] == 1


@pytest.mark.parametrize("url, route", [
    ("/wp-admin/admin-ajax.php?nonce=9&action=heartbeat",
     "/wp-admin/admin-ajax.php?action=heartbeat"),
    ("/wp-admin/admin-ajax.php?action=unknown", "/wp-admin/admin-ajax.php"),
    ("/wp-admin/admin-ajax.php?action=a81f0c93d2e7", "/wp-admin/admin-ajax.php"),
    ("/index.php?rest_route=%2Fwp%2Fv2%2Fposts%2F17", "/wp-json/wp/v2/posts/{id}"),
    ("/index.php?rest_route=/shop/v1/reset/hunter", "/wp-json/shop/v1/reset/{id}"),
    ("/index.php?s=hunter", "/?s={search}"),
    ("/wiki/index.php/Plans", "/wiki/index.php/{title}"),
    ("/wiki/index.php/Special:Log/Ann", "/wiki/index.php/Special:Log"),
    ("/wiki/index.php?action=hunter&action=info", "/wiki/index.php?action=info"),
    ("/index.php?title=hunter&action=info", "/index.php")])
def test_routes_of_front_controllers_are_named_from_the_url(fpm, url, route):
    def requests():
        return sum(row["requests"] for row in fpm.snapshot()["routes"] if row["route"] == route)
    before = requests()
    fpm.get(url, expect=None)
    assert requests() == before + 1
    assert "hunter" not in fpm.status("json").text


def test_names_from_the_url_are_bounded(fpm):
    actions = [f"do_{a}{b}" for a in "ghijklmnop" for b in "ghijklmnop"]
    fpm.load([f"/wp-admin/admin-ajax.php?action={action}" for action in actions], each=1)
    assert 60 <= sum("ajax.php?action=" in name for name in fpm.snapshot().names()) <= 64


def test_a_worker_that_goes_is_taken_off_and_is_no_death(fpm):
    fpm.get("/index.php")
    gone = pids(listed(fpm, 2))[0]
    os.kill(gone, signal.SIGKILL)
    wait_for(lambda: len(set(agents.children(fpm.master)) - {gone}) == 2, "its replacement")
    fpm.graceful()  # a new collector looks at once
    now = fpm.snapshot_when(lambda now: gone not in pids(now["backends"][0]), "it to be taken off")
    assert now["deaths"] == [] and len(now["backends"]) == 1


def test_mod_fcgid(httpd):
    server = httpd("event", FCGID, ["fcgid"], PHP)
    assert server.get("/index.php").text == "ok"
    backend = listed(server, 1)
    assert (backend["kind"], backend["sizing"]["setting"]) == ("mod_fcgid", "FcgidMaxProcesses")
    with open(f"/proc/{pids(backend)[0]}/comm") as command:
        assert command.read().startswith("php-cgi")
    assert_exhaustion_is_seen(server)


def test_the_error_of_php_cgi_behind_a_proxy_names_the_line(httpd, daemon):
    files = {**PHP, "everything.php": PHP["everything.php"].replace("php ", "php error_log('a');")}
    server = agents.front(httpd, agents.FASTCGI, files, "ProxyFCGIBackendType GENERIC",
                          allow=["AH01071"])
    start_alone(daemon, server, "sh", "-c", "umask 0; exec php-cgi -d memory_limit=32M -b {}")
    assert_exhaustion_is_seen(server)


def test_gunicorn_sees_no_ticket_not_even_a_client_s(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, WSGI)
    master = start_alone(daemon, server, "gunicorn", "--workers=2", "--bind=unix:{}", "app")
    wait_for(lambda: len(agents.children(master)) == 2, "both workers")
    for headers in {}, {"Memtrack-Ticket": "1"}, {"Memtrack_Ticket": "1"}:
        assert server.get("/app/", headers=headers).text == "ok"
    backend = listed(server, 2)
    assert backend["kind"] == "gunicorn" and pids(backend) == agents.children(master)
    assert "memtrack run -- gunicorn" in finding(server, "external")["advice"]


def test_a_server_that_forks_no_workers_is_its_own(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, RACK)
    puma = start_alone(daemon, server, "puma", "--bind", "unix://{}")
    puma.may_ignore_stop = True
    server.get("/app/")
    backend = listed(server, 1)
    assert (backend["kind"], pids(backend)) == ("puma", [puma.pid])


def test_workers_behind_tcp_are_listed_once_they_are_found(httpd, daemon, tmp_path):
    port = backends.php_fpm(daemon, tmp_path)
    server = httpd("event", backends.php_fpm_conf(port), backends.FASTCGI, PHP)
    server.get("/index.php")
    backend, = server.snapshot()["backends"]
    assert backend["workers"] or "TCP" in backend["notice"]
    backend, = server.snapshot_when(lambda now: agents.workers(now), "its workers")["backends"]
    assert (backend["kind"], backend["notice"]) == ("php-fpm", None)


def test_requests_are_counted_while_the_collector_is_stopped(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, PHP)
    agents.php_fpm(daemon, server, has_agent=False)
    collector = server.collector()
    os.kill(collector, signal.SIGSTOP)
    try:
        server.load(["/index.php"], each=20)
        assert server.snapshot().route("/index.php")["requests"] == 20
    finally:
        os.kill(collector, signal.SIGCONT)
    server.get("/index.php")
    assert server.snapshot().route("/index.php")["requests"] == 21
