"""Python behind httpd: mod_wsgi's daemons, gunicorn under `memtrack run`, and Django's names."""

import ctypes
import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from support import MB, agents, compiler, paths
from support.process import output, wait_for

APP = """import json, os, subprocess, time
SEEN = []


def hold():
    return [bytearray(1000) for _ in range(70000)]  # SPIKE


def stream():
    yield b'first'
    yield str(len(hold())).encode()


def application(environ, start):
    start('200 OK', [('Content-Type', 'text/plain')])
    path = environ['PATH_INFO']
    if path == '/stream':
        return stream()
    if path == '/leak':
        SEEN.append(bytearray(20000))  # LEAK
    if path == '/fail':
        raise ValueError(len(hold()))
    if path == '/fork' and not os.fork():
        time.sleep(2)
        os._exit(0)
    if path == '/environment':
        return [json.dumps([list(environ), subprocess.check_output(['env'], text=True)]).encode()]
    return [str(os.getpid()).encode()]
"""
DJANGO = """import django.conf
django.conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=['*'], SECRET_KEY='x')
from django.core.wsgi import get_wsgi_application
from django.http import FileResponse, HttpResponse, StreamingHttpResponse
from django.urls import include, path, re_path
urlpatterns = [
    path('shop/', include([path('<slug:item>/', lambda request, item: HttpResponse('ok'))])),
    re_path(r'^feed/(?P<token>\\w+)$', lambda request, token: StreamingHttpResponse(iter('ok'))),
    path('files/<name>', lambda request, name: FileResponse(open(__file__, 'rb'))),
    path('own/<name>', lambda request, name: HttpResponse('ok'))]
application = get_wsgi_application()
"""
SPIKE = f"app.py:{agents.line_of(APP, 'SPIKE')}"
EMBEDDED = "WSGIScriptAlias /app @ROOT@/www/app.py\n"
DAEMONS = EMBEDDED + """WSGIRestrictEmbedded On
    <VirtualHost *>
        WSGIDaemonProcess app processes=2 threads=4 {}
        WSGIProcessGroup app
    </VirtualHost>
    """
TRACEBACK = r"wsgi:error"


def start(kind, httpd, daemon, source=APP, conf="", options=(), **more):
    """An application with two workers, under /app."""
    files = {"app.py": source}
    if kind == "daemons":
        server = httpd("event", DAEMONS.format(" ".join(options)) + conf, ["wsgi"], files,
                       allow=[TRACEBACK])
    else:
        server = agents.front(httpd, agents.PROXY, files, conf)
        server.master = agents.gunicorn(daemon, server, "--workers=2", *options, **more)
    agents.wait_for_workers(server, 2)
    return server


@pytest.fixture(scope="module", params=["daemons", "gunicorn", "gunicorn --threads=4 --preload"])
def site(request, shared_httpd, shared_daemon):
    kind, *options = request.param.split()
    return start(kind, shared_httpd, shared_daemon, options=options)


@pytest.mark.parametrize("route, status", [("/app/stream", 200), ("/app/fail", 500)])
def test_a_spike_is_blamed_in_a_streamed_body_and_in_a_failed_request(site, route, status):
    site.get(route, expect=status)
    row = agents.wait_for_culprit(site, route, SPIKE)
    assert row["requests"] == 1 and 70 * MB < row["peak_bytes_max"] < 90 * MB


def test_a_leak_is_blamed_on_its_line_and_not_on_its_neighbour(site):
    agents.wait_for_culprit(site, "/app/leak", f"app.py:{agents.line_of(APP, 'LEAK')}",
                            lambda: site.load(["/app/leak", "/app/pid"], each=200, clients=4))
    assert site.snapshot().growing() == ["/app/leak"]


def test_neither_the_application_nor_its_programs_see_the_agent(site):
    variables, environment = site.get("/app/environment").json()
    assert "PATH_INFO" in variables and not any("MEMTRACK" in name for name in variables)
    assert not any(word in environment for word in ("MEMTRACK_SOCKET", ".libs", "memtrack_puma"))


def test_the_backend_has_its_name_and_its_number_of_workers(site):
    [backend] = site.snapshot()["backends"]
    assert (backend["name"], backend["sizing"]["max_workers"]) == ("app", 2)


@pytest.mark.parametrize("kind", ["daemons", "gunicorn"])
def test_workers_retire_without_a_failed_request(httpd, daemon, kind):
    server = start(kind, httpd, daemon, conf="MemTrackRetire 4M")
    first = {worker["pid"] for worker in agents.workers(server.snapshot())}
    agents.load_until_retired(server, "/app/leak", 2)
    wait_for(lambda: int(server.get("/app/pid").text) not in first, "a new worker")


@pytest.mark.parametrize("kind", ["daemons", "gunicorn"])
def test_a_deploy_that_leaves_the_master_running_tries_a_leak_anew(httpd, daemon, kind):
    server = start(kind, httpd, daemon)
    agents.wait_for_culprit(server, "/app/leak", f"app.py:{agents.line_of(APP, 'LEAK')}",
                            lambda: server.load(["/app/leak"], each=400, clients=4))
    old = {worker["pid"] for worker in agents.workers(server.snapshot())}
    if kind == "daemons":
        os.utime(server.root / "www/app.py", (1, 1))
    else:
        server.master.process.send_signal(signal.SIGHUP)
    wait_for(lambda: int(server.get("/app/leak").text) not in old, "a new worker")
    assert server.snapshot().route("/app/leak")["since_reload"] == "too early"


@pytest.mark.parametrize("kind", ["embedded", "daemons"])
def test_loading_the_application_is_charged_to_no_route(httpd, daemon, kind):
    source = APP + "TABLE = hold()\n"
    if kind == "embedded":
        server = httpd("prefork", EMBEDDED, ["wsgi"], {"app.py": source})
    else:
        server = start(kind, httpd, daemon, source)
    server.get("/app/pid")
    row = server.snapshot().route("/app/pid")
    assert row["kept_bytes"] < 3 * MB and row["peak_bytes_max"] < 10 * MB


def test_a_daemon_has_no_part_of_the_segment_and_is_no_death_at_a_reload(httpd, daemon):
    def shared_bytes(pid):
        lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
        ranges = [line.split()[0].split("-") for line in lines if line.split()[1] == "rw-s"]
        return sum(int(end, 16) - int(start, 16) for start, end in ranges)

    server = start("daemons", httpd, daemon, options=["user=nobody home=/"] * (os.geteuid() == 0))
    server.graceful()
    server.get("/app/stream")
    now = server.snapshot()
    assert now.route("/app/stream")["peak_bytes_max"] > 70 * MB and now["deaths"] == []
    assert shared_bytes(server.daemon.pid) > MB
    assert shared_bytes(int(server.get("/app/pid").text)) < MB / 4  # httpd's own scoreboard


def test_a_redirect_from_a_daemon_takes_no_ticket_along(httpd, daemon):
    source = """def application(environ, start):
        is_first = environ['PATH_INFO'] == '/first'
        start('200 OK', [('Location', '/app/second')] * is_first)
        return [] if is_first else [' '.join(environ).encode()]"""
    seen = start("daemons", httpd, daemon, source).get("/app/first").text
    assert "REDIRECT_STATUS" in seen and "MEMTRACK" not in seen


def test_a_worker_is_seen_to_die_although_a_fork_of_it_lives(httpd, daemon):
    server = start("gunicorn", httpd, daemon, conf="ProxyTimeout 5")
    server.allow.append("died")
    with server.begin("/app/fork"):
        pid = wait_for(lambda: [worker["pid"] for worker in agents.workers(server.snapshot())
                                if worker["requests"]], "the request")[0]
        [fork] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        os.kill(int(fork), signal.SIGSTOP)
        try:
            os.kill(pid, signal.SIGKILL)
            [death] = server.snapshot_when(lambda now: now["deaths"], "the death")["deaths"]
        finally:
            os.kill(int(fork), signal.SIGKILL)
    assert death["pid"] == pid


def test_a_virtualenv_keeps_its_own_sitecustomize_and_hooks(httpd, daemon, tmp_path):
    output("/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", tmp_path)
    (tmp_path / "sitecustomize.py").write_text("import os\nos.environ['OWN'] = 'customized'\n")
    (tmp_path / "hooks.py").write_text(
        "def pre_request(worker, request):\n    request.headers.append(('HOOKED', '1'))\n")
    server = start("gunicorn", httpd, daemon, options=["--config", tmp_path / "hooks.py"],
                   program=[tmp_path / "bin/python", "-m", "gunicorn"],
                   env={"PYTHONPATH": str(tmp_path)})
    variables, environment = server.get("/app/environment").json()
    assert "HTTP_HOOKED" in variables
    assert {"OWN=customized", f"PYTHONPATH={tmp_path}"} <= set(environment.splitlines())
    assert server.snapshot().route("/app/environment")["verdict"] == "ok"


def test_a_worker_class_without_hooks_says_that_it_is_not_measured(httpd, daemon, tmp_path):
    server = agents.front(httpd, agents.PROXY, {"app.py": APP})
    agents.gunicorn(daemon, server, "--worker-class=gevent_pywsgi")
    server.get("/app/environment")
    assert "since it is a GeventPyWSGIWorker" in (tmp_path / "daemons.log").read_text()
    now = server.snapshot()
    assert "GeventPyWSGIWorker" in str(now["server"]["notices"])
    assert [backend["agent"] for backend in now["backends"]] == [False]
    assert "GeventPyWSGIWorker" in now["findings"][0]["advice"]


def test_a_hook_finds_the_application_that_gunicorn_loaded(httpd, daemon, tmp_path):
    (tmp_path / "hooks.py").write_text(
        "def post_worker_init(worker):\n    worker.wsgi.load_middleware()\n")
    server = start("gunicorn", httpd, daemon, DJANGO, options=["--config", tmp_path / "hooks.py"])
    server.get("/app/shop/hat/")
    assert server.snapshot().names() == ["/shop/<slug:item>/"]


def made_up_tickets(folder):
    """One with no orders, and one that asks for a stack at each byte."""
    source = """#include "base/ticket.c"
        char *ticket(int interval) {
            static char text[MT_TICKET_TEXT_SIZE];
            mt_ticket made = {.id.request = 1, .orders.profile.interval = interval};
            mt_ticket_write(&made, text);
            return text;
        }"""
    library = compiler.library(folder, "make.c", source, "-I", paths.SOURCE / "src")
    ticket = ctypes.CDLL(library).ticket
    ticket.restype = ctypes.c_char_p
    return ticket(0).decode(), ticket(1).decode()


def test_a_request_costs_one_datagram_and_wild_orders_are_ignored(httpd, daemon, tmp_path):
    plain, wild = made_up_tickets(tmp_path)
    hello, running, record = 1, 2, 3
    server = agents.front(httpd, agents.PROXY, {"app.py": APP})
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(server.root / "own.sock"))
        listener.listen()
        master = agents.gunicorn(daemon, server, socket_path=server.root / "own.sock")
        listener.accept()[0].close()  # the command's knock
        connection = listener.accept()[0]
    for ticket in [plain] * 20 + [wild]:
        subprocess.run(["curl", "--unix-socket", server.root / "var/app.sock", "--header",
                        f"Memtrack-Ticket: {ticket}", "localhost/pid"],
                       check=True, capture_output=True)
    master.stop()
    with connection:
        types = [struct.unpack_from("6xH", datagram)[0]
                 for datagram in iter(lambda: connection.recv(65536), b"")]
    assert types[:-1] == [hello, running] + [record] * 20  # and then its goodbye


@pytest.mark.parametrize("kind", ["embedded", "daemons", "gunicorn"])
def test_django_names_its_routes_by_pattern(httpd, daemon, kind):
    conf = '<Location /app/own>\nMemTrackRoute "configured"\n</Location>\n'
    if kind == "embedded":
        server = httpd("prefork", EMBEDDED + conf, ["wsgi"], {"app.py": DJANGO}, allow=[TRACEBACK])
    else:
        server = start(kind, httpd, daemon, DJANGO, conf)
    for path in "shop/hat/", "shop/coat/", "feed/secret", "files/secret", "own/x":
        server.get(f"/app/{path}")
    server.get("/app/nothing", expect=404)
    mount = "" if kind == "gunicorn" else "/app"
    assert {row["route"]: row["requests"] for row in server.snapshot()["routes"]} == {
        f"{mount}/shop/<slug:item>/": 2, f"{mount}/feed/<token>": 1, "configured": 1,
        f"{mount}/files/<name>": 1, "(not found)": 1}
